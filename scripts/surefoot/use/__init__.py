"""What `surefoot generate` and `surefoot caption` run, in the environment that has PyTorch."""
