"""Where eager TensorFlow and Keras code runs."""

from contextlib import AbstractContextManager

from tf_lenet.devices import Device
from tf_lenet.lazy import tensorflow as tf


def placed_on(device: Device) -> AbstractContextManager[None]:
    """TensorFlow takes a GPU by itself if it sees one, so only the CPU needs to be asked for."""
    return tf.device("/CPU:0" if device == "cpu" else None)
