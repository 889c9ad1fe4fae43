"""What steps are declared with, and the key of each one's artifact."""
