"""Follows each value through Reshape, Permute, Flatten and channels_first, which we lack.

Our maps always have their channels last. So beside the chain we carry an array of the shape of
Keras's tensor, which holds each value's position in our tensor, and arrange it as Keras would.
"""

import math
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.architecture import MAX_PARAMETERS
from tf_lenet.descriptions.layers import Shape, show_shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.builder import image_shape_for
from tf_lenet.importers.keras_models import kinds
from tf_lenet.importers.keras_models.configs import Chain, KerasLayer


class Feed(NamedTuple):
    """How our images become the original's input."""

    image_shape: Shape
    channels_first: bool
    input_shape: Shape

    def __call__(self, images: Array) -> Array:
        ordered = np.moveaxis(images, -1, 1) if self.channels_first else images
        return ordered.reshape(len(images), *self.input_shape)


def positions(shape: Shape, channels_first: bool = False) -> Array:
    """For a tensor of ours of this shape."""
    if not 0 < (size := math.prod(shape)) <= MAX_PARAMETERS:
        raise LenetError(
            f"it makes {show_shape(shape)} values of one image; we take 1 to {MAX_PARAMETERS:,}"
        )
    counted = np.arange(size, dtype=np.int32).reshape(shape)
    return np.moveaxis(counted, -1, 0) if channels_first else counted


def arranged(places: Array, layer: KerasLayer) -> Array:
    if layer.kind == "Reshape":
        return places.reshape(layer.settings["target_shape"])
    if layer.kind == "Permute":
        return places.transpose([axis - 1 for axis in layer.settings["dims"]])
    return as_seen_by(layer, places).ravel()


def as_seen_by(layer: KerasLayer, places: Array) -> Array:
    """With the axis that this layer takes for the channels put last."""
    return np.moveaxis(places, 0, -1) if layer.channels_first else places


def find_feed(chain: Chain) -> Feed:
    """The image is what the first layer that works on maps is shown."""
    shape = chain.input_shape
    places = positions(shape)
    for layer in chain.layers:
        if layer.kind in kinds.ON_MAPS and places.ndim == 3:
            seen = as_seen_by(layer, places)
            first = np.array_equal(np.moveaxis(seen, -1, 0).ravel(), np.arange(seen.size))
            return Feed(seen.shape, first, shape)
        if layer.kind in kinds.ARRANGING:
            places = arranged(places, layer)
        elif layer.kind == "Dense":
            break
    if len(shape) == 3 and shape[0] in (1, 3) and shape[2] > 4:
        return Feed((*shape[1:], shape[0]), True, shape)
    return Feed(image_shape_for(shape[0]) if len(shape) == 1 else (*shape, 1)[:3], False, shape)
