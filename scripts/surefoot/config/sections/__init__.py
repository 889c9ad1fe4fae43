"""The config's keys, with their types, defaults and descriptions."""
