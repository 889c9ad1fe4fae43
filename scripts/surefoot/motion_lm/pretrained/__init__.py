"""Loading the checkpoints of MLD and MotionGPT3."""
