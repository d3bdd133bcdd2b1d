"""Fits whole pictures to the input of a model of things other than digits."""

import numpy as np
from PIL import Image

from tf_lenet.arrays import Array
from tf_lenet.descriptions.layers import Shape
from tf_lenet.pictures.measures import border, to_grey, to_image

PURE = 4  # Grey levels from black or white within which a pixel counts as pure.


def fit_whole(pictures: Array, shape: Shape, background: float | None) -> Array:
    """Turns uint8 [N, any height, any width, 1 or 3] into [N, *shape], padded to keep proportions.

    `background` is the level, in 0..1, of the training data's plain backdrop; the pictures are
    given the same. With None, as for photographs, their tones are left alone.
    """
    height, width, channels = shape
    zoom = min(height / pictures.shape[1], width / pictures.shape[2])
    rows, columns = (max(round(zoom * side), 1) for side in pictures.shape[1:3])
    small = to_grey(pictures)[..., None] if channels == 1 else pictures
    if small.shape[1:3] != (rows, columns):
        small = np.array([_resized(picture, (columns, rows)) for picture in small])
    if background is not None:
        small = _with_backdrop(small, _backdrops(to_grey(pictures)), 255 * background)
    fitted = np.empty((len(small), *shape), np.uint8)
    if (rows, columns) != (height, width):
        mean = small.mean(axis=(1, 2), keepdims=True)
        fitted[:] = np.rint(mean if background is None else 255 * background)
    top, left = (height - rows) // 2, (width - columns) // 2
    fitted[:, top : top + rows, left : left + columns] = small
    return fitted


def _resized(pixels: Array, size: tuple[int, int]) -> Array:
    return np.atleast_3d(np.asarray(to_image(pixels).resize(size, Image.Resampling.LANCZOS)))


def _backdrops(greys: Array) -> Array:
    """The grey level behind each subject, which may itself cover most of the border."""
    edges = border(greys)
    black, white = np.mean(edges <= PURE, axis=1), np.mean(edges >= 255 - PURE, axis=1)
    # A drawn or cut-out backdrop is pure, and a subject seldom is.
    pure = np.maximum(black, white) > 0.1
    return np.where(pure, 255 * (white >= black), np.median(edges, axis=1))


def _with_backdrop(images: Array, backdrops: Array, wanted: float) -> Array:
    """Inverts each image if need be, then stretches its tones to bring grey paper to `wanted`."""
    images = images.copy()
    far_end = 255 if wanted < 255 / 2 else 0
    for index in np.flatnonzero(np.abs(backdrops - wanted) > 1):
        levels, backdrop = np.arange(256.0), backdrops[index]
        subject_is_lighter = backdrop < 255 / 2
        if 0 < backdrop < 255:  # Paper in dim light is dark, but the ink on it is darker still.
            tones = np.sort(to_grey(images[index]), axis=None)
            darkest, lightest = tones[[tones.size // 200, -1 - tones.size // 200]].tolist()
            subject_is_lighter = lightest - backdrop > backdrop - darkest
        # On a middling background, subjects may be lighter or darker.
        if not 64 < wanted < 192 and subject_is_lighter != (far_end == 255):
            levels, backdrop = 255 - levels, 255 - backdrop
        if backdrop != far_end:
            # A linear map that sends the backdrop to `wanted`, and leaves the far end where it is.
            levels = wanted + (far_end - wanted) / (far_end - backdrop) * (levels - backdrop)
        images[index] = np.rint(levels.clip(0, 255)).astype(np.uint8)[images[index]]
    return images
