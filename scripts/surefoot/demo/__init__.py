"""Made-up data for the demo, so that it needs no download and no licence."""
