"""Finds and reads users' files: packed text, tables, archives and the splits that they name."""
