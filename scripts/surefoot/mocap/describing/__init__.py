"""Describes a clip from its joints: which actions it shows, and how to say them in English."""
