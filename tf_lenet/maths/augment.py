"""Augmentation: the amounts are chosen in NumPy, and applied inside the training step."""

import numpy as np
import tensorflow as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.layers import Shape
from tf_lenet.descriptions.recipe import Distortions

DRAWS = 12  # Random numbers for each image.


def choose(limits: Distortions, draws: Array, image_shape: Shape) -> Arrays:
    """Turns uniform draws [..., DRAWS] into each image's distortions."""
    chosen = {"warp": _warps(limits, draws[..., :7], image_shape)}
    if limits.ink:
        # Dropping the faint edge thins a stroke; a gain, clipped at 1, thickens it.
        faint, gain = 0.4 * draws[..., 7], np.exp(1.3 * draws[..., 8] - 0.3)
        chosen["ink_faint"] = faint.astype(np.float32)
        chosen["ink_gain"] = (gain / (1 - faint)).astype(np.float32)
    if limits.erase:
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
    """Maps from each output pixel to its source, as the eight numbers that TensorFlow takes."""
    turn, wide, tall, shear, right, down, side = np.moveaxis(2 * draws - 1, -1, 0)
    shifts = np.array([right, down]) * limits.shift
    if limits.whole_pixels:  # The 0.499 makes the longest shifts as likely as the others.
        shifts = np.round(np.array([right, down]) * (int(limits.shift) + 0.499))
    cos, sin = np.cos(turn * limits.rotation), np.sin(turn * limits.rotation)
    wide, tall, shear = 1 + wide * limits.scale, 1 + tall * limits.scale, shear * limits.shear
    if limits.mirror:
        wide = np.copysign(wide, side)
    xx, xy = cos * wide, (cos * shear - sin) * tall
    yx, yy = sin * wide, (sin * shear + cos) * tall
    y, x = (np.array(image_shape[:2]) - 1) / 2  # All of it turns about the image's centre.
    x0 = x - xx * x - xy * y + shifts[0]
    y0 = y - yx * x - yy * y + shifts[1]
    flat = np.zeros_like(x0)  # No perspective.
    return np.stack([xx, xy, x0, yx, yy, y0, flat, flat], -1).astype(np.float32)


def apply(images: tf.Tensor, chosen: dict[str, tf.Tensor]) -> tf.Tensor:
    """Distorts images [N, height, width, channels] in 0..1 by the amounts that `choose` gave."""
    if "background" not in chosen:
        return _erase(_vary_ink(_warp(images, chosen), chosen), chosen)
    # Each step fills with 0, so it is given each pixel's difference from the background.
    background = tf.reshape(chosen["background"], [-1, 1, 1, images.shape[3]])
    marks = _warp(images - background, chosen)
    if "ink_gain" in chosen:
        full_ink = tf.where(marks > 0, 1 - background, -background)  # White ink, or black ink.
        marks = full_ink * _vary_ink(tf.math.divide_no_nan(marks, full_ink), chosen)
    return background + _erase(marks, chosen)


def _warp(images: tf.Tensor, chosen: dict[str, tf.Tensor]) -> tf.Tensor:
    if "warp" not in chosen:
        return images
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=chosen["warp"],
        output_shape=images.shape[1:3],
        fill_value=0.0,
        interpolation="BILINEAR",
    )


def _vary_ink(images: tf.Tensor, chosen: dict[str, tf.Tensor]) -> tf.Tensor:
    if "ink_gain" not in chosen:
        return images
    flat = tf.reshape(images, [images.shape[0], -1])
    flat = (flat - chosen["ink_faint"][:, None]) * chosen["ink_gain"][:, None]
    return tf.reshape(tf.clip_by_value(flat, 0, 1), images.shape)


def _erase(images: tf.Tensor, chosen: dict[str, tf.Tensor]) -> tf.Tensor:
    if "erase_rows" not in chosen:
        return images
    square = tf.expand_dims(chosen["erase_rows"], 2) * tf.expand_dims(chosen["erase_columns"], 1)
    return images * (1 - tf.expand_dims(square, 3))
