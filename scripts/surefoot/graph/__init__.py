"""The steps of a study as a typed graph, and the key of each one's artifact."""
