"""The NumPy values that pass between the parts of the package, and their usual conversions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]  # By name: weights, optimiser state, activations, a plan of steps.

# The blog multiplies by this. Dividing by 255 would round some pixels differently.
PIXEL_STEP = np.float32(1 / 255)


def as_floats(images: Array) -> Array:
    """Pixels as float32; uint8 ones go to 0..1."""
    return images * PIXEL_STEP if images.dtype == np.uint8 else np.ascontiguousarray(images, "f4")


def log_softmax(logits: Array) -> Array:
    # Subtracting the largest logit changes no probability, and keeps exp from overflowing.
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def softmax(logits: Array) -> Array:
    return np.exp(log_softmax(logits)).astype(np.float32)
