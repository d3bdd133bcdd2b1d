"""Distorts a batch inside the training step, by the amounts that choosing.py has drawn."""

import tensorflow as tf


def distort(images: tf.Tensor, chosen: dict[str, tf.Tensor]) -> tf.Tensor:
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
    # V3 takes a fill value, which it needs on the host, and so a copy from the GPU at every step.
    return tf.raw_ops.ImageProjectiveTransformV2(
        images=images,
        transforms=chosen["warp"],
        output_shape=images.shape[1:3],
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
