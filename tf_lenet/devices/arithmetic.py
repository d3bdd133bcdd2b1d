"""Keeps a GPU's arithmetic as exact as a CPU's, and the same from run to run.

These switches belong to the whole process, and a caller's own code may need them the other way:
with op determinism on, any unseeded random op is an error. So they are on only while we compute.
"""

import contextlib
import threading
from collections.abc import Iterator

from tf_lenet.devices.environment import environment
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.lazy import tensorflow_config

# Winograd's convolution saves multiplications, but its errors reach 1e-3. TensorFlow reads this
# variable only once, at the first convolution of the process.
WINOGRAD = "TF_ENABLE_WINOGRAD_NONFUSED"

_lock = threading.Lock()
_users = 0  # Threads may score at once, and only the last to finish may restore the switches.
_undo = contextlib.ExitStack()


@contextlib.contextmanager
def exact_arithmetic() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _switch_on()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _switch_on() -> None:
    settings = tf.config.experimental
    # TF32 rounds the factors of a product to 10 bits, and is the default on recent cards.
    _undo.callback(
        settings.enable_tensor_float_32_execution, settings.tensor_float_32_execution_enabled()
    )
    settings.enable_tensor_float_32_execution(False)

    # Without this, the gradients of biases and convolutions are summed in whatever order they come.
    if not tensorflow_config.is_op_determinism_enabled():
        _undo.callback(tensorflow_config.disable_op_determinism)
        settings.enable_op_determinism()

    _undo.enter_context(environment({WINOGRAD: "0"}))
