"""SLURM: what a cluster offers, why a job ended, and what to submit next."""
