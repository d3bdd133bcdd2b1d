"""What a network and its training are: frozen, typed, and free of TensorFlow and NumPy."""
