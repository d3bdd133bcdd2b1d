"""Prepares one digit as MNIST's were: in 20x20, with its centre of mass in the middle of 28x28."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from tf_lenet.pictures.measures import Levels, framed, stroke_width

SIDE = 28
BOX = 20
MIN_STROKE_WIDTH = 2.0  # Pixels of the result. MNIST's strokes are seldom thinner.
FINE_BOX = 4 * BOX  # Strokes are thickened at this size or more, so by fractions of a pixel.


def to_mnist_style(ink: Levels) -> NDArray[np.uint8]:
    """Turns a digit's ink (0..1, cropped to it) into [28, 28], light on black."""
    if max(ink.shape) != BOX:  # Else it is prepared already, and resampling would only blur it.
        ink = _fitted(_thickened(ink), BOX)
    return _centred(np.rint(ink.clip(0) * (255 / min(ink.max(), 1))).clip(max=255).astype(np.uint8))


def _thickened(ink: Levels) -> Levels:
    """Widens a thin pen's line, which would fade away in the reduction."""
    width = stroke_width(ink) / max(ink.shape)
    wanted = MIN_STROKE_WIDTH / BOX
    if width >= wanted:
        return ink
    if max(ink.shape) < FINE_BOX:
        ink = _fitted(ink, FINE_BOX)
    # A thicker stroke also enlarges the digit, so `growth` is the solution of
    # (stroke + growth) / (side + growth) = wanted.
    growth = round(max(ink.shape) * (wanted - width) / (1 - wanted))
    return ndimage.maximum_filter(framed(ink, (growth + 1) // 2), growth + 1)


def _fitted(ink: Levels, side: int) -> Levels:
    height, width = (max(round(length * side / max(ink.shape)), 1) for length in ink.shape)
    return np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.LANCZOS))


def _centred(digit: NDArray[np.uint8]) -> NDArray[np.uint8]:
    spans = []
    for profile in (digit.sum(axis=1), digit.sum(axis=0)):
        centre = profile @ np.arange(len(profile)) / profile.sum()
        start = min(max(round(SIDE / 2 - centre), 0), SIDE - len(profile))
        spans.append(slice(start, start + len(profile)))
    image = np.zeros((SIDE, SIDE), np.uint8)
    image[tuple(spans)] = digit
    return image
