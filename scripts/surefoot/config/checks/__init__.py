"""Mistakes that no single setting shows: conflicts between settings, and missing data."""
