"""Data sets, run records and run folders on disk. Importing these does not import TensorFlow."""
