"""Sampling beyond one prompt: timelines, inpainting, paths and continuations."""
