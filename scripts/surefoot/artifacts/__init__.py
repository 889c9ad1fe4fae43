"""What steps hand to each other: whole folders, each described by its manifest."""
