"""The config's settings, with their types, defaults and descriptions."""
