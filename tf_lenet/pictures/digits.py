"""Finds the digits in a picture, and prepares each for a network that was trained on MNIST."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tf_lenet.errors import LenetError
from tf_lenet.pictures.files import Picture
from tf_lenet.pictures.ink import NO_INK, THUMBNAIL_SIDE, find_ink
from tf_lenet.pictures.measures import Levels, Mask, bounds, framed, quantile, to_grey
from tf_lenet.pictures.mnist_style import to_mnist_style
from tf_lenet.pictures.strokes import Group, group_strokes, in_reading_order

MAX_DIGITS = 200
STROKE_LEVEL = 0.3  # Ink above this is a stroke. Fainter ink is kept only as a stroke's soft edge.
MIN_HEIGHT = 8  # Pixels. Nothing smaller can be read.
RIM = 1 / 30  # The edge of the picture, as a share of its shorter side.
SOLID = 0.74  # A disc fills 0.79 of its box; digits fill much less.
MAX_ASPECT = 2.5  # Width over height. Anything wider is a line, or digits run together.


@dataclass(frozen=True)
class Digit:
    box: tuple[int, int, int, int]  # Left, top, right, bottom in the original upright picture.
    image: NDArray[np.uint8]  # [28, 28], light on black.


def find_digits(picture: Picture) -> list[Digit]:
    """Returns one digit or more, in reading order, or raises a `LenetError` that says why not."""
    height, width, _ = picture.pixels.shape
    if height < MIN_HEIGHT or width < 2:
        raise LenetError(f"The picture is too small. A digit must be {MIN_HEIGHT} pixels tall.")
    ink = find_ink(to_grey(picture.pixels))
    if max(height, width) <= THUMBNAIL_SIDE and width < 1.3 * height:
        # A data set's image, or one like it: however broken the strokes, they are one digit.
        return [_digit(ink, 0, 0, picture.scale)]
    labels, _ = ndimage.label(ink > STROKE_LEVEL, np.ones((3, 3)))
    groups = [group for group in group_strokes(labels) if not _is_dirt(group, labels)]
    if not groups:
        raise LenetError(NO_INK)
    if len(groups) > MAX_DIGITS:
        raise LenetError(f"Over {MAX_DIGITS} separate marks. Crop the picture to fewer digits.")
    if any(group.width > MAX_ASPECT * group.height for group in groups):
        raise LenetError("A mark is too wide to be a digit. Leave gaps between the digits.")
    return [_cut_out(group, ink, labels, picture.scale) for group in in_reading_order(groups)]


def _strokes_of(group: Group, labels: NDArray[np.int32]) -> Mask:
    return np.isin(labels[group.top : group.bottom, group.left : group.right], group.labels)


def _is_dirt(group: Group, labels: NDArray[np.int32]) -> bool:
    """Whether a mark is tiny, a sliver at the picture's edge, or a solid dot.

    A 1 is solid too, so a solid mark counts as a dot only if it is not tall.
    """
    height, width = labels.shape
    rim = RIM * min(height, width)
    return bool(
        group.height < max(MIN_HEIGHT, rim / 2)
        or min(group.right, group.bottom, width - group.left, height - group.top) < rim
        or (group.height < 1.6 * group.width and _strokes_of(group, labels).mean() > SOLID)
    )


def _cut_out(group: Group, ink: Levels, labels: NDArray[np.int32], scale: float) -> Digit:
    """Takes a group's own ink, without any of a neighbour that leans into its box."""
    # The group's strokes, widened by a pixel to take in their soft edges.
    near = ndimage.maximum_filter(framed(_strokes_of(group, labels), 1), 3)
    top, left = max(group.top - 1, 0), max(group.left - 1, 0)
    own = ink[top : group.bottom + 1, left : group.right + 1]
    own = own * near[top - group.top + 1 :, left - group.left + 1 :][: own.shape[0], : own.shape[1]]
    # Pens and pressure differ, so each digit is scaled until its own strokes are full ink.
    return _digit(np.minimum(own / quantile(own[own > STROKE_LEVEL], 0.7), 1), left, top, scale)


def _digit(ink: Levels, left: int, top: int, scale: float) -> Digit:
    rows, columns = bounds(ink > 0.05)
    return Digit(
        box=(
            round((left + columns.start) * scale),
            round((top + rows.start) * scale),
            round((left + columns.stop) * scale),
            round((top + rows.stop) * scale),
        ),
        image=to_mnist_style(ink[rows, columns]),
    )
