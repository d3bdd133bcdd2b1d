"""Maths that both engines share. Parity cannot check it, so each part has tests of its own."""
