"""Writes a network in other formats, each proven in its own runtime.

TensorFlow or Keras is loaded when one of these names is first used.
"""

from typing import TYPE_CHECKING

from tf_lenet.lazy import lazy_names

if TYPE_CHECKING:
    from tf_lenet.export.checkpoint import open_checkpoint, write_checkpoint
    from tf_lenet.export.source import keras_source

__all__ = ["keras_source", "open_checkpoint", "write_checkpoint"]
__getattr__ = lazy_names(
    __name__,
    {"keras_source": "source", "open_checkpoint": "checkpoint", "write_checkpoint": "checkpoint"},
)
