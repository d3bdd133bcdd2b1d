"""Shows people's pictures to a network."""
