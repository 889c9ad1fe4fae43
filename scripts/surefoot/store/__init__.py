"""A study's artifacts under their keys, and the public paths that show the present ones."""
