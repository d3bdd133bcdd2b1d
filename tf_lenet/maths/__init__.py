"""Formulas that both engines share.

Comparing the engines cannot reveal a mistake in code that both run, so each has tests of its own.
"""
