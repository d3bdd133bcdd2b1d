"""Process-wide settings, and the choice of device. Importing this does not import TensorFlow."""

import contextlib
import functools
import gc
import importlib.util
import os
import platform
import shutil
import sys
import warnings
from collections.abc import Iterator
from typing import Literal

from tf_lenet.arguments import checked_arguments
from tf_lenet.errors import LenetError

Device = Literal["cpu", "gpu"]

_configure_on_start = False


@functools.cache
def cores() -> int:
    """The cores that this process may use, by its affinity and its container's CPU limit."""
    import loky

    return int(loky.cpu_count())


@checked_arguments
@functools.cache
def configure(threads: int | None = None) -> None:
    """Sets the whole process up for speed. Call it before TensorFlow is imported.

    It gives each op one thread and runs `threads` ops at once (default: one per core), turns oneDNN
    on and TF32 off, lets GPU memory grow, puts Keras on TensorFlow, and quiets TensorFlow's log.
    """
    if threads is not None and threads < 1:
        raise LenetError(f"threads must be 1 or more, not {threads}.")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if platform.machine().lower() in ("x86_64", "amd64"):
        # TensorFlow leaves it off on many CPUs that gain from it.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # The libraries print notices as they load, whatever the log level.
    with silenced():
        import tensorflow as tf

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


@functools.cache
def configure_own_process(threads: int | None = None) -> None:
    """`configure`, seconds sooner, by shortcuts that only a process of our own can take.

    Afterwards `tensorflow.keras` cannot be imported, and what existed before is never collected.
    """
    with _without_keras(), _without_collecting():
        configure(threads)


def configure_on_start() -> None:
    """Puts `configure` off until a job needs TensorFlow, so that mistakes are refused at once."""
    global _configure_on_start
    _configure_on_start = True


def start_tensorflow() -> None:
    """Jobs call this before they import anything that imports TensorFlow."""
    if _configure_on_start:
        configure_own_process()


def choose_device(requested: str) -> Device:
    if requested not in ("auto", "cpu", "gpu"):
        raise LenetError(f"The device must be auto, cpu or gpu, not {requested}.")
    start_tensorflow()
    import tensorflow as tf

    if requested != "cpu" and tf.config.get_visible_devices("GPU"):
        return "gpu"
    if requested != "gpu":
        return "cpu"
    if not shutil.which("nvidia-smi"):
        missing = "there is no NVIDIA driver (nvidia-smi was not found)"
    elif not tf.test.is_built_with_cuda():
        missing = "this build of TensorFlow has no CUDA support"
    elif not importlib.util.find_spec("nvidia"):
        missing = "the CUDA libraries are missing; install them with `pip install '.[gpu]'`"
    else:
        missing = "TensorFlow sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    raise LenetError(f"No GPU can be used: {missing}. Use --device=cpu or --device=auto.")


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """The import makes a million objects and no garbage. The collector need never visit them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()


@contextlib.contextmanager
def _without_keras() -> Iterator[None]:
    """TensorFlow imports Keras if it can. That takes seconds, and the v1 engine never uses it."""
    hide = "keras" not in sys.modules
    if hide:
        sys.modules["keras"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hide:
            del sys.modules["keras"]


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops all that is written to stdout and stderr meanwhile, by C++ code too."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}

    def point_at(targets: dict[int, int]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, target in targets.items():
            os.dup2(target, descriptor)

    with open(os.devnull, "w") as nowhere:
        point_at(dict.fromkeys(saved, nowhere.fileno()))
        try:
            yield
        finally:
            point_at(saved)
            for copy in saved.values():
                os.close(copy)
