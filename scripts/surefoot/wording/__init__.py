"""What surefoot tells its users: quantities, scores and verdicts, on the screen and in tables."""
