"""Checkpoints with no run record: reading the network from their graph, and proving it."""
