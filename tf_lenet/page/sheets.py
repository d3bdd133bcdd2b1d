"""Arrays as the page paints them: a byte for each value, so that it need compute nothing."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from tf_lenet.arrays import Array

MAX_TILES, MAX_CELLS = 256, 300_000  # In one sheet. More would be too small to see.
MAX_UNITS, ROW_UNITS = 8192, 30  # Of a flat layer. A large one has longer rows.


class Sheet(Struct):
    """Tiles of one size. JSON carries `levels` as base 64.

    The levels of "signed" run from 1, which is `-peak`, through 128 to 255, which is `peak`.
    0 marks a place with no value.
    """

    palette: Literal["signed", "grey", "colour"]
    shape: tuple[int, ...]  # Tiles, height and width.
    levels: bytes
    peak: float = 1


def of_image(image: Array) -> Sheet:
    """From uint8 [height, width, 1 or 3]."""
    height, width, channels = image.shape
    return Sheet("colour" if channels == 3 else "grey", (1, height, width), image.tobytes())


def of_values(values: Array, peak: float | None = None) -> Sheet:
    """A tile for each of the maps [height, width, maps]; or one, with flat values in its rows."""
    if values.ndim == 1:
        values = in_rows(values[:MAX_UNITS])
    height, width, _ = (maps := np.atleast_3d(values)).shape
    tiles = np.moveaxis(maps[..., : min(MAX_TILES, MAX_CELLS // (height * width) or 1)], 2, 0)
    peak = peak_of(values) if peak is None else peak
    return Sheet("signed", tiles.shape, _levels(tiles, peak).tobytes(), peak)


def of_filters(kernel: Array) -> Sheet:
    """From [height, width, 1 or 3, filters]. One that reads colours is shown in them."""
    if kernel.shape[2] != 3:
        return of_values(kernel[:, :, 0])
    tiles, peak = np.moveaxis(kernel[..., :MAX_TILES], 3, 0), peak_of(kernel)
    return Sheet("colour", tiles.shape[:3], _levels(tiles, peak).tobytes(), peak)


def peak_of(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def in_rows(values: Array) -> Array:
    """Flat values in rows of equal length, the last filled up with NaN."""
    rows = math.ceil(len(values) / max(ROW_UNITS, 2 * math.isqrt(len(values))))
    return np.pad(values, (0, -len(values) % rows), constant_values=np.nan).reshape(rows, -1)


def _levels(values: Array, peak: float) -> Array:
    levels = np.rint(values / (peak or 1) * 127 + 128)
    return np.where(np.isfinite(levels), levels, 0).astype(np.uint8)
