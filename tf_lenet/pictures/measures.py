"""Small measurements of a two-dimensional array that several steps share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Levels: TypeAlias = NDArray[np.float32]  # [height, width]
Mask: TypeAlias = NDArray[np.bool_]  # [height, width]


def border(array: NDArray[Any]) -> NDArray[Any]:
    """The outermost pixels."""
    return np.concatenate([array[0], array[-1], array[1:-1, 0], array[1:-1, -1]])


def bounds(mask: Mask) -> tuple[slice, slice]:
    """The rows and columns of the smallest box around a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def quantile(values: NDArray[Any], share: float) -> float:
    """As `np.quantile` without interpolation, and ten times as fast on a small picture."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def grain(marks: Levels) -> float:
    """The standard deviation of bare paper's noise.

    Ink only adds to `marks`, so the negative values are noise alone. In a normal distribution, 32%
    of those lie more than one standard deviation below 0.
    """
    below = marks[marks < 0]
    return -quantile(below, 0.32) if below.size > marks.size / 20 else 0


def framed(array: NDArray[Any], margin: int) -> NDArray[Any]:
    """The array with a margin of zeros. As `np.pad`, which is slow on a small picture."""
    height, width = array.shape
    result = np.zeros((height + 2 * margin, width + 2 * margin), array.dtype)
    result[margin : margin + height, margin : margin + width] = array
    return result


def stroke_width(ink: Levels) -> float:
    """The mean width in pixels of ink in 0..1: a stroke's area over half its outline."""
    ink = framed(ink, 1)
    down, across = ink[1:, :-1] - ink[:-1, :-1], ink[:-1, 1:] - ink[:-1, :-1]
    return float(2 * ink.sum() / np.sqrt(down**2 + across**2).sum())


def to_grey(pixels: NDArray[np.uint8]) -> Levels:
    """The brightness, 0..255, of [height, width, 1 or 3] pixels."""
    if pixels.shape[2] == 1:
        return pixels[:, :, 0].astype(np.float32)
    return np.asarray(Image.fromarray(pixels).convert("F"))
