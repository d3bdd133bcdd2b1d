"""Writes a network in other formats, each proven in its own runtime."""
