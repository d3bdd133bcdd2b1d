"""Draws digits as a data set has them. MNIST's fit in 20x20, with their mass centred in 28x28."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DigitStyle
from tf_lenet.descriptions.layers import Shape
from tf_lenet.pictures.measures import ink_boxes, stroke_widths

MIN_STROKE = 0.1  # As a share of a digit's size. MNIST's strokes are seldom thinner.


def digit_images(inks: Array, shape: Shape, style: DigitStyle) -> Array:
    """Turns inks [N, any height, any width], in 0..1 and none blank, into uint8 [N, *shape]."""
    frame = np.array(shape[:2])
    room = np.maximum(np.rint(frame * style.span), 1)
    boxes = ink_boxes(inks)
    sizes = boxes[:, 2:] - boxes[:, :2]
    images = np.zeros((len(inks), *frame), np.float32)
    resized = np.zeros(len(inks), bool)
    keys = sizes[:, 0] * (inks.shape[2] + 1) + sizes[:, 1]
    for key in np.unique(keys):  # Digits of one size share the arithmetic.
        rows = np.flatnonzero(keys == key)
        size = sizes[rows[0]]
        digits = sliding_window_view(inks, size, (1, 2))[rows, boxes[rows, 0], boxes[rows, 1]]
        # One that is the right size is prepared already, and resampling would only blur it.
        if (zoom := min(room / size)) != 1:
            height, width = np.maximum(np.rint(size * zoom), 1).astype(int)
            digits = (_resampler(size[0], height) @ digits @ _resampler(size[1], width).T).clip(0)
            resized[rows] = True
        _centre(digits, images, rows)
    peaks = images.reshape(len(images), -1).max(axis=1).clip(max=1)[:, None, None]
    if resized.any():
        full = np.minimum(images[resized] / peaks[resized], 1)
        images[resized], peaks[resized] = _thickened(full, MIN_STROKE * room.max()), 1
    images *= (style.ink - style.paper) / peaks
    images += style.paper + 0.5
    return np.repeat(images.astype(np.uint8)[..., None], shape[2], axis=3)


@functools.lru_cache(1024)
def _resampler(length: int, new_length: int) -> Array:
    """[new_length, length]. Resizing is linear, so resizing the identity gives its matrix."""
    identity = Image.fromarray(np.eye(length, dtype=np.float32))
    return np.asarray(identity.resize((length, new_length), Image.Resampling.LANCZOS))


def _centre(digits: Array, images: Array, rows: Array) -> None:
    starts = []
    for axis in 1, 2:
        profiles, side = digits.sum(axis=3 - axis), images.shape[axis]
        centres = profiles @ np.arange(digits.shape[axis]) / profiles.sum(axis=1)
        starts.append(np.rint(side / 2 - centres).astype(int).clip(0, side - digits.shape[axis]))
    sliding_window_view(images, digits.shape[1:], (1, 2), writeable=True)[rows, *starts] = digits


def _thickened(images: Array, wanted: float) -> Array:
    """Widens a thin pen's line, by blending in a copy that is a pixel wider on each side."""
    growth = ((wanted - stroke_widths(images)) / 2).clip(0, 1)[:, None, None]
    wider = images.copy()
    for near, far in (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]):
        np.maximum(wider[:, near], images[:, far], out=wider[:, near])
        np.maximum(wider[:, :, near], images[:, :, far], out=wider[:, :, near])
    # The gain makes up for a line that the reduction has spread over two pixels.
    return np.minimum((images + growth * (wider - images)) * (1 + growth), 1)
