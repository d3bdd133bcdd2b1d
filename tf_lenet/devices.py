"""Chooses between the CPU and a GPU."""

import importlib.util
import shutil
from typing import Literal

from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.options import option

Device = Literal["cpu", "gpu"]


def check_device(requested: str) -> None:
    if requested not in ("auto", "cpu", "gpu"):
        raise LenetError(f"The device must be auto, cpu or gpu, not {requested}.")


def choose_device(requested: str) -> Device:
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
    raise LenetError(
        f"No GPU can be used: {missing}."
        f" Use {option('device', 'cpu')} or {option('device', 'auto')}."
    )
