"""Lets a stranger check a study: `verify`, `pack` and `reproduce`."""
