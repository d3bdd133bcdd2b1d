"""European 1s, 7s and 9s, made by drawing on MNIST's American ones.

MNIST has hardly any 1 with a long upstroke, 7 with a bar, or 9 with a hooked tail, and a network
that has never seen them misreads much of the world's handwriting.
"""

import numpy as np

from tf_lenet.arrays import Array, as_floats

# How often each digit is replaced, as a share of the recipe's `european` rate. The made 9s look the
# least like real ones, so they are used less.
SHARES = {1: 1.0, 7: 1.0, 9: 0.6}


def european_versions(images: Array, labels: Array, random: np.random.Generator) -> Array:
    """A version of each image [N, height, width, 1]; those of other digits are unchanged."""
    versions = images.copy()
    threes = np.flatnonzero(labels == 3)
    for digit, draw in (1, _add_upstroke), (7, _add_bar), (9, _close_top):
        rows = np.flatnonzero(labels == digit)
        if digit == 9 and not len(threes):  # Its hooked 9s are made from 3s.
            continue
        sources = random.choice(threes, len(rows)) if digit == 9 else rows
        ink = as_floats(images[sources, ..., 0])
        # Each `draw` gives every pixel's distance from the new stroke, [N, height, width]. Pixels
        # within half a pen's width get ink, which fades out over one pixel.
        distance = draw(_Digits(ink, random))
        pen = random.uniform(1.5, 2.8, (len(ink), 1, 1))
        drawn = np.maximum(ink, np.clip(pen / 2 + 0.5 - distance, 0, 1))
        versions[rows, ..., 0] = np.round(_centred(drawn) * 255)
    return versions


class _Digits:
    """Measurements of images [N, height, width], each shaped [N, 1, 1] to broadcast over them."""

    def __init__(self, ink: Array, random: np.random.Generator) -> None:
        self._ink, self._random = ink, random
        self.y = np.arange(ink.shape[1], dtype=np.float32)[:, None]
        self.x = np.arange(ink.shape[2], dtype=np.float32)[None, :]
        inked = ink.max(axis=2, keepdims=True) > 0.5
        self.top = inked.argmax(axis=1, keepdims=True)
        self.bottom = ink.shape[1] - 1 - inked[:, ::-1].argmax(axis=1, keepdims=True)

    def middle(self, first_row: Array, rows: int = 1) -> Array:
        """The mean x of the ink in `rows` rows, from `first_row` down."""
        band = self._ink * ((self.y >= first_row) & (self.y < first_row + rows))
        weight = band.sum(axis=(1, 2), keepdims=True) + 1e-6
        return (band * self.x).sum(axis=(1, 2), keepdims=True) / weight

    def between(self, low: float, high: float) -> Array:
        """A random number for each image."""
        return self._random.uniform(low, high, (len(self._ink), 1, 1)).astype(np.float32)

    def distance_to_line(self, x: Array, y: Array, right: Array, down: Array) -> Array:
        """From each pixel to the stroke that starts at (x, y) and moves by (right, down)."""
        # How far along the stroke each pixel's nearest point lies: 0 at its start, 1 at its end.
        along = ((self.x - x) * right + (self.y - y) * down) / (right**2 + down**2)
        along = np.clip(along, 0, 1)
        return np.hypot(self.x - x - along * right, self.y - y - along * down)


def _add_upstroke(ones: _Digits) -> Array:
    """A line down and to the left from the top of the 1, at an angle to the 1's own slant."""
    head, foot = ones.middle(ones.top + 1), ones.middle(ones.bottom - 1)
    lean = np.arctan2(head - foot, ones.bottom - ones.top - 2)
    angle, length = np.minimum(lean + ones.between(0.4, 0.9), 0.9), ones.between(7, 17)
    return ones.distance_to_line(
        head, ones.top + 1, -length * np.sin(angle), length * np.cos(angle)
    )


def _add_bar(sevens: _Digits) -> Array:
    """A nearly level line across the stem of the 7, a little below its middle."""
    y = np.round(sevens.top + (sevens.bottom - sevens.top) * sevens.between(0.5, 0.7))
    reach = sevens.between(3, 6.5)
    rise = reach * sevens.between(-0.1, 0.25)
    return sevens.distance_to_line(sevens.middle(y) - reach, y + rise, 2 * reach, -2 * rise)


def _close_top(threes: _Digits) -> Array:
    """Draws an ellipse over the upper half of a 3, which makes it a 9 with a hooked tail."""
    half_height = threes.between(2.5, 4.5)
    half_width = half_height * threes.between(1, 1.4)
    x, y = threes.middle(threes.top, 8) + threes.between(-2, 0), threes.top + 0.5 + half_height
    radius = np.hypot((threes.x - x) / half_width, (threes.y - y) / half_height)
    return np.abs(radius - 1) * half_height


def _centred(ink: Array) -> Array:
    """With the centre of mass in the middle again, to the nearest pixel, as MNIST has it."""
    for axis in 1, 2:
        profile, positions = ink.sum(axis=3 - axis), np.arange(ink.shape[axis])
        excess = np.round(profile @ positions / profile.sum(axis=1) - len(positions) / 2).astype(
            int
        )
        # As np.roll, but by a different amount for each image.
        sources = (positions + excess[:, None]) % len(positions)
        ink = np.take_along_axis(ink, np.expand_dims(sources, 3 - axis), axis)
    return ink
