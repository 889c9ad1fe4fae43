"""A trained model in use: from Python, and as `surefoot generate` and `surefoot caption`."""
