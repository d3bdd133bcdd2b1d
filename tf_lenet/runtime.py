"""Starting TensorFlow, and the settings that belong to the whole process."""

import contextlib
import functools
import gc
import os
import platform
import sys
import warnings
from collections.abc import Iterator

import loky

from tf_lenet.allocator import use_memory_per_thread
from tf_lenet.arguments import checked_arguments
from tf_lenet.devices import Device
from tf_lenet.devices.arithmetic import WINOGRAD
from tf_lenet.devices.choosing import choose_device, claim_device, importing_for
from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.silence import silenced


@functools.cache
def cores() -> int:
    """The cores that this process may use, by its affinity and its container's CPU limit."""
    return int(loky.cpu_count())


def start_tensorflow(device: str, configure_first: bool) -> Device:
    """The step between checking and computing. Returns the device to compute on.

    TensorFlow takes seconds to load, so `train` and `load` first check all that they can without
    it. Then they call this, and only then import the modules that import TensorFlow.

    With `configure_first` the process is taken to be ours, and sees no card but the one in use.
    """
    if not configure_first:
        return choose_device(device)
    with importing_for(device):
        configure()
    return claim_device(device)


@checked_arguments
@functools.cache
def configure(threads: int | None = None) -> None:
    """Sets the whole process up for speed. Call it before TensorFlow is imported.

    It gives each op one thread and runs `threads` ops at once (default: one per core), turns oneDNN
    on and TF32 off, gives each thread its own memory, lets GPU memory grow, puts Keras on
    TensorFlow, and quiets TensorFlow's log.
    """
    if threads is not None and threads < 1:
        raise LenetError(f"threads must be 1 or more, not {threads}.")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine().lower() in ("x86_64", "amd64"):
        # TensorFlow leaves it off on many CPUs that gain from it.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    use_memory_per_thread()
    os.environ[WINOGRAD] = "0"
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # The libraries print notices as they load, whatever the log level.
    with silenced(), _without_keras(), _without_collecting():
        gpus = tf.config.list_physical_devices("GPU")
    tf.get_logger().setLevel("ERROR")
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        # LeNet's ops are too small to share between threads; whole towers run side by side instead.
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(threads or cores())
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
    except RuntimeError:
        warnings.warn(
            "TensorFlow has already started, so its threads stay as they are. For full speed,"
            " call tf_lenet.configure() first.",
            stacklevel=2,
        )


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """The import makes a million objects and no garbage, so the collector need not visit them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # Frozen, they are never visited. Unfrozen again, they count as old, and seldom are. That
        # also keeps the caller's own objects collectable, unless it has chosen to freeze them.
        stays_frozen = gc.get_freeze_count() > 0
        gc.freeze()
        if not stays_frozen:
            gc.unfreeze()
        if collecting:
            gc.enable()


@contextlib.contextmanager
def _without_keras() -> Iterator[None]:
    """TensorFlow imports one part of Keras if it can, which loads all of it and takes seconds.

    A None in `sys.modules` makes that one import fail. Hiding the whole of Keras would be too much:
    TensorFlow also looks up Keras's folder, and `tensorflow.keras` is broken if it finds none.
    """
    part = "keras.src.optimizers"
    hide = part not in sys.modules
    if hide:
        sys.modules[part] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hide:
            del sys.modules[part]
