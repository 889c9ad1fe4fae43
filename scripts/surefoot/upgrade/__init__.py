"""Takes over the results and checkpoints that earlier releases left in a study."""
