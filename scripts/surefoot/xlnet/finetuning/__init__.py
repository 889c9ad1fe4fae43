"""Fine-tunes XLNet and its baselines on a labelled table, and compares them."""
