"""From a checkpoint with no run record to a proven network, fitted to a data set if one applies."""

import logging
import os

import numpy as np

from tf_lenet.arrays import Array, Arrays, as_floats
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo, numbered
from tf_lenet.descriptions.layers import Pad, Rescale, Shape, show_shape
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError
from tf_lenet.files import datasets
from tf_lenet.files.saved_files import SavedFiles
from tf_lenet.jobs.checkpoint import read_meta_graph, read_variables
from tf_lenet.jobs.foreign.copies import choose_network
from tf_lenet.jobs.foreign.matching import fitting_recipes, match_weights
from tf_lenet.jobs.foreign.pixels import Scaling
from tf_lenet.jobs.foreign.proof import prove
from tf_lenet.jobs.foreign.reader import read_network
from tf_lenet.jobs.foreign.running import OriginalNetwork
from tf_lenet.jobs.foreign.saved_graph import SavedGraph

log = logging.getLogger(__name__)


def adopt(
    saved: SavedFiles,
    recipe: Recipe | None,
    scaling: Scaling | None,
    dataset: str | None,
    data_dir: str | os.PathLike[str] | None,
    copy: int | None,
    assume: bool,
) -> tuple[Architecture, Arrays, DataInfo]:
    """See `tf_lenet.load` for the arguments."""
    variables, meta = read_variables(saved), read_meta_graph(saved)
    unfitted = dataset == NO_DATA or not (assume or scaling)
    # A recipe states no input size, so it needs a data set's even where none is fitted to.
    needs_data = recipe or meta is None or not unfitted
    name = None if dataset == NO_DATA else dataset
    data = datasets.load_dataset(name, data_dir) if needs_data else None

    original = None
    try:
        if meta is not None:
            original = _guarded_choice(meta.graph_def, variables, copy)
        if recipe and data:
            network = Architecture.build(recipe.layers, *_sizes(data.info, original))
            if scaling or (original and len(original.input_shape) == 3):
                network = _without_preparation(network)
            if original:
                weights = match_weights(network, original.variables, None)
            else:
                weights = match_weights(network, variables, copy)
        elif original:
            network, weights = read_network(original)
        else:
            assert data
            raise LenetError(
                "it has neither a .meta graph nor a run record of its own, and shapes prove nothing"
                " about activations or pooling. Give --recipe."
                f" {fitting_recipes(variables, *_sizes(data.info, None))}"
            )
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise LenetError("its weights hold NaN or infinity; its training had diverged")

        info = _no_data(network) if unfitted or not data else data.info
        architecture = _fit(network, info, scaling)
        if original:
            images = None if unfitted or not data else _as_taken(data, network, scaling)
            difference = prove(original, network, weights, images)
            source = f"its own graph, and agrees with it to {difference:.1e}"
    except LenetError as error:
        raise LenetError(f"Cannot use {saved.prefix}: {str(error).rstrip('.')}.") from None

    if not original:
        source = "the recipe alone, unproven"
    log.warning(
        "%s Its network (%s) is rebuilt from %s. %s",
        saved.contents,
        recipe.name if recipe else f"{network.parameters:,} parameters",
        source,
        _assumptions(network, info, scaling),
    )
    return architecture, weights, info


def _guarded_choice(graph_def: object, variables: Arrays, copy: int | None) -> OriginalNetwork:
    try:
        return choose_network(SavedGraph(graph_def), variables, copy)
    except LenetError:
        raise
    except (IndexError, KeyError, TypeError, ValueError) as error:
        # A .meta has no checksum, so a flipped bit shows only as an op that makes no sense.
        raise LenetError(f"its graph is damaged ({error!r})") from None


def _sizes(data: DataInfo, original: OriginalNetwork | None) -> tuple[Shape, int]:
    square = original and len(original.input_shape) == 3
    return original.input_shape if original and square else data.image_shape, data.classes


def _without_preparation(network: Architecture) -> Architecture:
    """Without a recipe's own padding and scaling, where those were done outside the graph."""
    first = next(s for s in network.stages if not isinstance(s.layer, Pad | Rescale))
    return Architecture(network.stages[network.stages.index(first) :])


def _no_data(network: Architecture) -> DataInfo:
    names = numbered(network.classes)
    return DataInfo(name=NO_DATA, image_shape=network.input_shape, class_names=names)


def _fit(network: Architecture, data: DataInfo, scaling: Scaling | None) -> Architecture:
    """The network behind the padding and scaling that its script did outside the graph."""
    pad = Pad(name="fit_pad", size=network.input_shape[:2])
    if pad.output_shape(data.image_shape) != network.input_shape or data.classes != network.classes:
        raise LenetError(
            f"it takes {show_shape(network.input_shape)} images in {network.classes} classes, but"
            f" {data.name} has {show_shape(data.image_shape)} in {data.classes}."
            " Give its --dataset, or --dataset=none"
        )
    layers = list(network.layers)
    if scaling and (scaling.scale, scaling.offset) != (1, 0):
        layers.insert(0, Rescale(name="fit_pixels", scale=scaling.scale, offset=scaling.offset))
    if data.image_shape != network.input_shape:
        layers.insert(0, pad)
    return Architecture.build(layers, data.image_shape, data.classes)


def _as_taken(data: datasets.Dataset, network: Architecture, scaling: Scaling | None) -> Array:
    """Some test images, as the original graph would be given them."""
    margins = Pad(name="pad", size=network.input_shape[:2]).margins(data.info.image_shape)
    images = np.pad(as_floats(data.test_images[:32]), [(0, 0), *margins, (0, 0)])
    return images * scaling.scale + scaling.offset if scaling else images


def _assumptions(network: Architecture, data: DataInfo, scaling: Scaling | None) -> str:
    if data.name == NO_DATA and not scaling:
        return f"It takes what the original took: {show_shape(network.input_shape)}, unscaled."
    padded = "" if data.image_shape == network.input_shape else ", padded with background"
    return (
        f"Taking data set {data.name} (--dataset) and pixels"
        f" {scaling.text if scaling else '0..1'} (--pixels){padded}."
    )
