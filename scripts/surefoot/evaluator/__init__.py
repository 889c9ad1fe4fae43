"""The yardstick: an embedding of texts and motions, and the metrics computed in it."""
