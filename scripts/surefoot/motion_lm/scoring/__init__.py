"""The test split's scores."""
