"""The training of the text model and of the four stages."""
