"""Released encoders, through transformers' own classes: masking, and a task's head."""
