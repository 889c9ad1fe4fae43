"""Locked environments, and the Apptainer images that are built from the same locks."""
