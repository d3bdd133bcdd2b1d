"""Keras models: .h5 and .keras files, and live ones. `reading.py` is the way in."""
