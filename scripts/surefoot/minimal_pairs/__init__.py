"""Scores any model on pairs of a grammatical sentence and one that is not, such as BLiMP's."""
