"""Puts a network behind the padding and scaling that its script did outside the graph."""

import numpy as np

from tf_lenet.arrays import Array, as_floats
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo
from tf_lenet.descriptions.layers import Pad, Rescale, show_shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import Scaling
from tf_lenet.options import option


def with_preprocessing(
    network: Architecture, data: DataInfo, scaling: Scaling | None
) -> Architecture:
    pad = _padding(network)
    if pad.output_shape(data.image_shape) != network.input_shape or data.classes != network.classes:
        raise LenetError(
            f"it takes {show_shape(network.input_shape)} images in {network.classes} classes, but"
            f" {data.name} has {show_shape(data.image_shape)} in {data.classes}."
            f" Give its {option('dataset')}, or {option('dataset', 'none')}"
        )
    layers = list(network.layers)
    if scaling and (scaling.scale, scaling.offset) != (1, 0):
        layers.insert(0, Rescale(name="fit_pixels", scale=scaling.scale, offset=scaling.offset))
    if data.image_shape != network.input_shape:
        layers.insert(0, pad)
    return Architecture.build(layers, data.image_shape, data.classes)


def as_original_input(network: Architecture, data: Dataset, scaling: Scaling | None) -> Array:
    """Some test images, as the original graph would be given them."""
    margins = _padding(network).margins(data.info.image_shape)
    images = np.pad(as_floats(data.test_images[:32]), [(0, 0), *margins, (0, 0)])
    return images * scaling.scale + scaling.offset if scaling else images


def assumptions(network: Architecture, data: DataInfo, scaling: Scaling | None) -> str:
    if data.name == NO_DATA and not scaling:
        return f"It takes what the original took: {show_shape(network.input_shape)}, unscaled."
    padded = "" if data.image_shape == network.input_shape else ", padded with background"
    return (
        f"Taking data set {data.name} ({option('dataset')}) and pixels"
        f" {scaling.text if scaling else '0..1'} ({option('pixels')}){padded}."
    )


def _padding(network: Architecture) -> Pad:
    return Pad(name="fit_pad", size=network.input_shape[:2])
