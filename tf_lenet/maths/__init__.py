"""Formulas that both engines share. Parity cannot check them, so each has tests of its own."""
