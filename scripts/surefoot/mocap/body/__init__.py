"""Finds a human body in a file's skeleton, turns it upright, and checks it."""
