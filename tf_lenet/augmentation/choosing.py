"""Draws each image's distortions in NumPy, so that both engines get the same ones."""

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.layers import Shape
from tf_lenet.descriptions.recipe import Distortions

DRAWS = 12  # Random numbers for each image.


def choose(limits: Distortions, draws: Array, image_shape: Shape) -> Arrays:
    """Turns uniform draws [..., DRAWS] into each image's distortions, for applying.py to make.

    Returns:
        "warp" [..., 8]. If `limits` asks for them, also "ink_faint" and "ink_gain" [...], and
        "erase_rows" [..., height] and "erase_columns" [..., width], which are 1 inside the square.
    """
    chosen = {"warp": _warps(limits, draws[..., :7], image_shape)}
    if limits.ink:
        # Subtracting `faint` from every pixel drops a stroke's soft edge, and so thins it.
        # Multiplying by `gain`, and clipping at 1, thickens it.
        faint, gain = 0.4 * draws[..., 7], np.exp(1.3 * draws[..., 8] - 0.3)
        chosen["ink_faint"] = faint.astype(np.float32)
        chosen["ink_gain"] = (gain / (1 - faint)).astype(np.float32)
    if limits.erase:
        # Cutout (DeVries and Taylor 2017): blank a square, which may overhang the edge, so that the
        # network cannot rely on any one part. Half of the images are left whole.
        chance, *centre = np.moveaxis(draws[..., 9:, None], -2, 0)
        for axis, middle, side in zip(("rows", "columns"), centre, image_shape, strict=False):
            inside = np.abs(np.arange(side) + 0.5 - middle * side) < limits.erase / 2
            chosen[f"erase_{axis}"] = (inside & (chance < 0.5)).astype(np.float32)
    return chosen


def backgrounds(images: Array, rows: Array, level: float | None) -> Array:
    """The colour behind each of `images[rows]`, [..., channels] in 0..1.

    That is `level` where the data set has one, and else the median of the image's own border.
    """
    if level is not None:
        return np.full((*rows.shape, images.shape[3]), level, np.float32)
    border = np.ones(images.shape[1:3], bool)
    border[1:-1, 1:-1] = False
    y, x = np.nonzero(border)
    return (np.median(images[rows[..., None], y, x], axis=-2) / 255).astype(np.float32)


def _warps(limits: Distortions, draws: Array, image_shape: Shape) -> Array:
    """For each image, the map from an output pixel to the point of the input that it shows.

    The pixel (x, y) shows (xx * x + xy * y + x0, yx * x + yy * y + y0). TensorFlow takes those six
    numbers and two more for perspective, so the result is [..., 8].
    """
    turn, wide, tall, shear, right, down, side = np.moveaxis(2 * draws - 1, -1, 0)
    shifts = np.array([right, down]) * limits.shift
    if limits.whole_pixels:
        # Without the 0.499, rounding would pick the longest shifts half as often as the others.
        shifts = np.round(np.array([right, down]) * (int(limits.shift) + 0.499))
    cos, sin = np.cos(turn * limits.rotation), np.sin(turn * limits.rotation)
    wide, tall, shear = 1 + wide * limits.scale, 1 + tall * limits.scale, shear * limits.shear
    if limits.mirror:
        wide = np.copysign(wide, side)
    # The product of three 2x2 matrices: rotation @ shear @ scaling.
    xx, xy = cos * wide, (cos * shear - sin) * tall
    yx, yy = sin * wide, (sin * shear + cos) * tall
    y, x = (np.array(image_shape[:2]) - 1) / 2  # All of it turns about the image's centre.
    x0 = x - xx * x - xy * y + shifts[0]
    y0 = y - yx * x - yy * y + shifts[1]
    flat = np.zeros_like(x0)  # No perspective.
    return np.stack([xx, xy, x0, yx, yy, y0, flat, flat], -1).astype(np.float32)
