"""Splits, writes and verifies a dataset in the layout of HumanML3D."""
