"""XLNet: the model, its pretraining and its export."""
