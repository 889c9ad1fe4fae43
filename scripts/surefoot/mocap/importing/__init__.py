"""Turns each source's files and captions into clips."""
