"""Finds the files that a config names, and reads their headers for the plan."""
