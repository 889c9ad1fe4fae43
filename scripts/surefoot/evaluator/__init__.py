"""The evaluator: an embedding of texts and motions, and the metrics computed in it."""
