"""The VAEs that turn clips into latents and back, and their training."""
