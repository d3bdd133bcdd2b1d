"""Other people's models: each is rebuilt, checked against the original, and fitted to data."""
