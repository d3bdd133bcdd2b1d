"""A file to a command. Its `run` takes the flags, and returns a status if it can fail."""
