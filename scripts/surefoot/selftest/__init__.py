"""Proves that a device trains and scores correctly, repeatably and fast, on made-up data."""
