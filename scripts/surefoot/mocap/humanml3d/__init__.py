"""Builds the HumanML3D benchmark from AMASS."""
