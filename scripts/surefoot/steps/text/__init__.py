"""The steps of the text branch."""
