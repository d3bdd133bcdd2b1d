"""Other people's models: each is read, proven against the original, and fitted to data."""
