"""New training clips that are cut, repeated and joined from the real ones."""
