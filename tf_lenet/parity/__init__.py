"""Compares the v1 engine with the Keras twin."""
