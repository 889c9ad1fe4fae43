"""What a study's folder holds, set against its config: for `status` and `clean`."""
