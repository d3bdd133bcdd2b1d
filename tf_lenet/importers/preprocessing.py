"""Puts a network behind the padding and scaling that its script did outside the graph."""

import itertools
import math

import numpy as np

from tf_lenet.arrays import Array, as_floats
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo
from tf_lenet.descriptions.layers import Pad, Rescale, show_shape
from tf_lenet.errors import OtherDataError
from tf_lenet.importers.imported import Imported
from tf_lenet.importers.pixels import Scaling, parse_pixels, scaling_of_bytes
from tf_lenet.options import option


def with_preprocessing(
    network: Architecture, data: DataInfo, scaling: Scaling | None
) -> Architecture:
    pad = _padding(network)
    if pad.output_shape(data.image_shape) != network.input_shape or data.classes != network.classes:
        raise OtherDataError(
            f"it takes {show_shape(network.input_shape)} images in {network.classes} classes, but"
            f" {data.name} has {show_shape(data.image_shape)} in {data.classes}."
            f" Give its {option('dataset')}; or, if nothing is to be scored,"
            f" {option('dataset', 'none')}"
        )
    layers = list(network.layers)
    if scaling and (scaling.scale, scaling.offset) != (1, 0):
        layers.insert(0, Rescale(name="fit_pixels", scale=scaling.scale, offset=scaling.offset))
    if data.image_shape != network.input_shape:
        layers.insert(0, pad)
    return Architecture.build(layers, data.image_shape, data.classes)


def as_original_input(network: Architecture, images: Array, scaling: Scaling | None) -> Array:
    """A data set's images, as the original would be given them."""
    margins = _padding(network).margins(images.shape[1:])
    images = np.pad(as_floats(images), [(0, 0), *margins, (0, 0)])
    return images * scaling.scale + scaling.offset if scaling else images


def assumptions(network: Architecture, data: DataInfo, scaling: Scaling | None) -> str:
    if data.name == NO_DATA and not scaling:
        return f"It takes what the original took: {show_shape(network.input_shape)}, unscaled."
    padded = "" if data.image_shape == network.input_shape else ", padded with black"
    return (
        f"Taking data set {data.name} and pixels {scaling.text if scaling else '0..1'}{padded};"
        f" {option('dataset')} and {option('pixels')} set these."
    )


def stated_pixels(imported: Imported) -> Scaling | None:
    """What the model tells of its pixels: by its pipeline, its input's type or a first layer."""
    if imported.stated_pixels:
        return imported.stated_pixels
    leading = itertools.takewhile(
        lambda x: isinstance(x, Pad | Rescale), imported.architecture.layers
    )
    scale = math.prod(layer.scale for layer in leading if isinstance(layer, Rescale))
    # A model that divides its input by 255 or so, or that takes integers, was given bytes.
    takes_bytes = imported.takes_whole_numbers or scaling_of_bytes(scale, 0, sure=False)
    return parse_pixels("0..255") if takes_bytes else None


def _padding(network: Architecture) -> Pad:
    return Pad(name="fit_pad", size=network.input_shape[:2])
