"""Names for the NumPy values that pass between the parts of the package."""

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
