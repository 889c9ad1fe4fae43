"""TFRecords in the format of the original XLNet: writing, verifying and reading them."""
