"""What the commands do. Each job checks its input before it imports TensorFlow."""
