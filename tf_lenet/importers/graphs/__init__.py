"""Reads a network from a TensorFlow graph, and runs that graph's own forward ops."""
