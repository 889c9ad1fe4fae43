"""The motion-language model: VAE, two-branch transformer, diffusion head and stages."""
