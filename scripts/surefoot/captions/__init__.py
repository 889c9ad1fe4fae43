"""Captions as text: their tables, their language, and their mirrored and reworded forms."""
