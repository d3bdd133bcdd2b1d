"""The Keras twin. It shares no layer code with the v1 engine, or parity would prove nothing."""

import keras

from tf_lenet.errors import LenetError
from tf_lenet.twin.model import build_twin

__all__ = ["build_twin"]

if keras.backend.backend() != "tensorflow":
    raise LenetError(
        f"Keras is set to its {keras.backend.backend()} backend, and the twin needs TensorFlow."
        " Call tf_lenet.configure() first, or set KERAS_BACKEND=tensorflow."
    )
