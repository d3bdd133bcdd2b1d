"""People's own data as each reader gives it, before anything about it is decided."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import numbered
from tf_lenet.errors import LenetError

MAX_VALUES = 2_000_000_000  # Of all the images together, at a byte each.
MAX_CLASSES = 10_000
FEW_LEVELS = 16  # The range of scikit-learn's digits. No real 8-bit data set is as dark as this.
ROUNDING = 1e-3  # Resizing can leave a float this far outside its range.

# The parts that data may come in. Data with no parts has only ALL.
TRAIN, VALIDATION, TEST, ALL = "train", "validation", "test", "all"
PART_NAMES = {
    TRAIN: "train(?:ing)?",
    VALIDATION: "e?val(?:id(?:ation)?)?|dev",
    TEST: "test(?:ing)?",
}


class Part(NamedTuple):
    images: Array  # uint8 [N, height, width, channels], or the paths [N] of picture files.
    labels: Array  # int64 [N], into the class names.

    @property
    def is_of_files(self) -> bool:
        return self.images.ndim == 1

    def taking(self, rows: Array) -> "Part":
        return Part(self.images[rows], self.labels[rows])


@dataclass
class Examples:
    name: str
    parts: dict[str, Part]
    class_names: tuple[str, ...]
    path: str | None = None
    white: int = 255
    notes: list[str] = field(default_factory=list)


def from_arrays(name: str, parts: dict[str, tuple[Any, Any]], path: str | None = None) -> Examples:
    """From each part's images and labels, in any of the forms that people keep them in."""
    where = path or "The data"
    images = {part: shaped_images(pair[0], where) for part, pair in parts.items()}
    labels = {part: plain_labels(pair[1], where) for part, pair in parts.items()}
    for part in parts:
        if len(images[part]) != len(labels[part]):
            raise LenetError(
                f"{where} has {len(images[part]):,} images, but {len(labels[part]):,} labels."
            )
    if len({array.shape[1:] for array in images.values()}) > 1:
        raise LenetError(f"{where} has images of one size in one part, and of another in another.")
    white, notes = white_of(list(images.values()), where)
    pixels = [stretched(array, white) for array in images.values()]
    class_names, numbers = _classes(list(labels.values()), where)
    made = dict(zip(parts, map(Part, pixels, numbers), strict=True))
    return Examples(name, made, class_names, path, white, notes)


def check_size(count: int, shape: Sequence[int], where: object) -> None:
    if (values := count * math.prod(shape)) > MAX_VALUES:
        raise LenetError(
            f"{where} has {count:,} images of {'x'.join(map(str, shape))}, which take"
            f" {values / 1e9:.1f} GB; the limit is {MAX_VALUES / 1e9:g} GB."
            " Use fewer or smaller ones."
        )


def as_array(values: Any, if_ragged: str) -> Array:
    try:
        return np.asarray(values)
    except ValueError:
        raise LenetError(if_ragged) from None


def shaped_images(images: Any, where: object) -> Array:
    """As [N, height, width, channels], from that, or with the channels first or absent, or flat."""
    array = as_array(images, f"{where} has images of several sizes. Resize them to one.")
    if array.dtype.kind not in "biuf":
        raise LenetError(f"{where} must have numbers for pixels, not {array.dtype}.")
    if not array.size:
        raise LenetError(f"{where} has no images.")
    if array.ndim == 2 and (side := math.isqrt(array.shape[1])) ** 2 == array.shape[1] > 1:
        array = array.reshape(-1, side, side)
    if array.ndim == 3:
        array = array[..., None]
    if array.ndim != 4:
        raise LenetError(
            f"{where} has images of the shape {array.shape}, which does not tell their height and"
            " width. They must be [N, height, width] or [N, height, width, channels], or flat"
            " squares of grey."
        )
    if array.shape[1] in (1, 3) and array.shape[3] > 4:
        array = np.moveaxis(array, 1, 3)
    if array.shape[3] == 4 and array[..., 3].min() == array.max():  # RGBA, and wholly opaque.
        array = array[..., :3]
    check_size(len(array), array.shape[1:], where)
    return array


def white_of(arrays: list[Array], where: object) -> tuple[int, list[str]]:
    """The number that stands for full brightness in these parts, and a note if that is unusual.

    Images are often stored as 0 and 1, or as 0..16, which in 0..255 is all but black.
    """
    low, highs = np.min([a.min() for a in arrays]), [float(a.max()) for a in arrays]
    if not np.isfinite([low, *highs]).all():
        raise LenetError(f"{where} has pixels that are NaN or infinite.")
    dimmest, brightest = min(highs), max(highs)
    if low < -ROUNDING or brightest > 255 + ROUNDING:
        raise LenetError(
            f"{where} has pixels from {low:g} to {brightest:g}. Give them as 0..255 or as 0..1."
        )
    if 0 < dimmest <= FEW_LEVELS and brightest >= max(2 * dimmest, 2):
        first, other = highs[0], brightest if highs[0] == dimmest else dimmest
        raise LenetError(
            f"The brightest pixel in {where} is {first:g} among the training images, but {other:g}"
            " among the others. Store all on one scale."
        )
    white = max(math.ceil(brightest - ROUNDING), 1) if 0 < brightest <= FEW_LEVELS else 255
    usual = white == 255 or (white == 1 and arrays[0].dtype.kind in "bf")
    return white, [] if usual else [f"No pixel is above {white}, so {white} is taken as white."]


def plain_labels(labels: Any, where: object) -> Array:
    """As whole numbers or as names, [N], from those or from one-hot rows."""
    array = as_array(labels, f"{where} has labels of several lengths.")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 2 and array.dtype.kind in "biuf":
        peaks = array == array.max(axis=1, keepdims=True)
        if (unclear := np.flatnonzero(peaks.sum(axis=1) != 1)).size:
            raise LenetError(f"Row {unclear[0]} of the one-hot labels does not name one class.")
        return peaks.argmax(axis=1)
    if array.ndim != 1:
        raise LenetError(f"{where} has labels of the shape {array.shape}. Give one for each image.")
    if array.dtype.kind == "O":  # As pandas keeps text, with None or NaN where there is none.
        if (gaps := [i for i, label in enumerate(array) if label is None or label != label]) != []:
            raise LenetError(f"{where} has no label for image {gaps[0]}.")
        array = np.array(array.tolist())
    if array.dtype.kind in "SU":
        return np.strings.decode(array, errors="replace") if array.dtype.kind == "S" else array
    if array.dtype.kind not in "biuf" or (odd := array[array != np.round(array)]).size:
        shown = odd[0] if array.dtype.kind == "f" else array[0]
        raise LenetError(f"{where} has the label {shown}. Labels are whole numbers or names.")
    return array.astype(np.int64)


def digest_of(*arrays: Array) -> str:
    summary = hashlib.sha256()
    for array in arrays:
        summary.update(np.ascontiguousarray(array).data)
    return summary.hexdigest()[:16]


def stretched(array: Array, white: int) -> Array:
    """As uint8 in 0..255."""
    if array.dtype == np.uint8 and white == 255:
        return np.array(array, order="C")  # A copy, as the caller may change theirs.
    pixels = np.empty(array.shape, np.uint8)
    for start in range(0, len(array), 1000):  # All at once, floats would take gigabytes.
        pixels[start : start + 1000] = np.rint(array[start : start + 1000] * (255 / white)).clip(
            0, 255
        )
    return pixels


def _classes(labels: list[Array], where: object) -> tuple[tuple[str, ...], list[Array]]:
    if len({array.dtype.kind for array in labels}) > 1:
        labels = [array.astype(str) for array in labels]
    values = np.unique(np.concatenate(labels))
    if len(values) > MAX_CLASSES:
        raise LenetError(f"{where} has {len(values):,} classes; the limit is {MAX_CLASSES:,}.")
    # Numbers stay as they are, so that the largest output's place is the label.
    if values.dtype.kind == "i" and values[0] >= 0 and values[-1] < max(2 * len(values), 10):
        return numbered(values[-1] + 1), labels
    return tuple(map(str, values)), [np.searchsorted(values, array) for array in labels]
