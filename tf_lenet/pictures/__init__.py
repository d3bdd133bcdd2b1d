"""From people's picture files to network inputs. Nothing here needs TensorFlow."""
