"""LeNet-5 in TensorFlow 1 style, with a Keras twin. Importing this does not import TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from tf_lenet.errors import LenetError
from tf_lenet.runtime import configure

if TYPE_CHECKING:
    from tf_lenet import twin, v1
    from tf_lenet.loading import load
    from tf_lenet.model import Model
    from tf_lenet.training.train import train

__version__ = "1.1.0"
__all__ = ["LenetError", "Model", "configure", "load", "train", "twin", "v1"]

_HOMES = {"Model": "model", "load": "loading", "train": "training.train"}


def __getattr__(name: str) -> Any:
    if name in ("v1", "twin"):
        return importlib.import_module(f"tf_lenet.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"tf_lenet.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tf_lenet' has no attribute {name!r}")
