"""Whether this machine, or this cluster, can run a study."""
