"""Looks inside a network: its layer table, and pictures of what it has learned."""
