"""Distorted and redrawn training images, which teach a network what does not matter."""
