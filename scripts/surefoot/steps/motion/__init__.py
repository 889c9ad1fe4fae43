"""The steps of the motion branch."""
