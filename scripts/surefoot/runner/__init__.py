"""The one Lightning runner: devices, precision, gradient accumulation, checkpoints and logging."""
