"""Small measurements of pictures that several steps share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tf_lenet.arrays import Array
from tf_lenet.errors import LenetError

Levels: TypeAlias = NDArray[np.float32]  # [height, width]
Mask: TypeAlias = NDArray[np.bool_]

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601, as Pillow has it.
VISIBLE = 0.05  # Of ink in 0..1.


def border(array: Array) -> Array:
    """The outermost pixels of [..., height, width]."""
    sides = array[..., 0, :], array[..., -1, :], array[..., 1:-1, 0], array[..., 1:-1, -1]
    return np.concatenate(sides, axis=-1)


def bounds(mask: Mask) -> tuple[slice, slice]:
    """The rows and columns of the smallest box around a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def ink_boxes(inks: Array) -> Array:
    """[N, 4]: the top, left, bottom and right of each of `inks` [N, height, width]."""
    visible = inks > VISIBLE
    profiles = [np.asarray(visible.any(axis=axis)) for axis in (2, 1)]
    starts = [profile.argmax(axis=1) for profile in profiles]
    stops = [profile.shape[1] - profile[:, ::-1].argmax(axis=1) for profile in profiles]
    return np.stack([*starts, *stops], axis=1)


def stroke_widths(inks: Array) -> Array:
    """The mean width in pixels of each of `inks` [N, height, width]: area over half the outline."""
    corner = inks[:, :-1, :-1]
    down, across = inks[:, 1:, :-1] - corner, inks[:, :-1, 1:] - corner
    outlines = np.sqrt(down * down + across * across).sum(axis=(1, 2))
    return 2 * inks.sum(axis=(1, 2)) / np.maximum(outlines, 1)


def to_image(pixels: Array) -> Image.Image:
    """From uint8 [height, width, channels]. Pillow takes grey only without that last axis."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def to_grey(pixels: Array) -> Array:
    """The brightness, as uint8, of [..., 1 or 3] pixels."""
    if pixels.shape[-1] not in (1, 3):
        raise LenetError(f"These images have {pixels.shape[-1]} channels; a picture has 1 or 3.")
    return pixels[..., 0] if pixels.shape[-1] == 1 else (pixels @ LUMA + 0.5).astype(np.uint8)
