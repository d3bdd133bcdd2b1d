"""From a checkpoint with no run record to a proven network, fitted to a data set if one applies."""

import contextlib
import logging
import os
from collections.abc import Iterator

import numpy as np

from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.saver import read_meta_graph, read_variables
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo, no_data
from tf_lenet.descriptions.layers import Pad, Rescale
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError
from tf_lenet.importers import preprocessing
from tf_lenet.importers.by_shapes import fitting_recipes, match_weights
from tf_lenet.importers.graphs.conds import settle_conds
from tf_lenet.importers.graphs.copies import choose_network
from tf_lenet.importers.graphs.reader import prepares_images, read_network, read_sizes
from tf_lenet.importers.graphs.running import OriginalNetwork
from tf_lenet.importers.graphs.saved_graph import SavedGraph
from tf_lenet.importers.pixels import Scaling, parse_pixels
from tf_lenet.importers.proof import prove
from tf_lenet.options import option

log = logging.getLogger(__name__)


def import_checkpoint(
    saved: VerifiedCheckpoint,
    recipe: Recipe | None,
    scaling: Scaling | None,
    dataset: str | None,
    data_dir: str | os.PathLike[str] | None,
    copy: int | None,
    assume: bool,
) -> tuple[Architecture, Arrays, DataInfo]:
    """See `tf_lenet.load` for the arguments."""
    variables, meta = read_variables(saved), read_meta_graph(saved)
    fitted = dataset != NO_DATA and (assume or scaling is not None)
    data = load_dataset(dataset, data_dir) if fitted else None

    with _refusing(saved):
        if meta is None:
            # With no graph to state the input's size, it has to come from a data set.
            sizes = data or load_dataset(None if dataset == NO_DATA else dataset, data_dir)
            original = None
            network, weights = _from_shapes(variables, recipe, sizes.info, scaling, copy)
        else:
            graph = SavedGraph(meta.graph_def, meta.saver_def.restore_op_name.rpartition("/")[0])
            original = choose_network(settle_conds(graph), variables, copy)
            network, weights = _from_graph(original, recipe)
            if assume and original.takes_whole_numbers:
                # A graph that takes integers cannot have been trained on pixels in 0..1.
                scaling = scaling or parse_pixels("0..255")
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise LenetError("its weights hold NaN or infinity; its training had diverged")

        info = data.info if data else no_data(network)
        architecture = preprocessing.with_preprocessing(network, info, scaling)
        source = "the recipe alone, unproven"
        if original:
            images = preprocessing.as_original_input(network, data, scaling) if data else None
            difference = prove(original, network, weights, images)
            source = f"its own graph, and agrees with it to {difference:.1e}"

    log.warning(
        "%s Its network (%s) is rebuilt from %s. %s",
        saved.description,
        recipe.name if recipe else f"{network.parameters:,} parameters",
        source,
        preprocessing.assumptions(network, info, scaling),
    )
    return architecture, weights, info


def _from_graph(original: OriginalNetwork, recipe: Recipe | None) -> tuple[Architecture, Arrays]:
    if recipe is None:
        return read_network(original)
    network = Architecture.build(recipe.layers, *read_sizes(original))
    if not prepares_images(original):
        network = _without_preparation(network)
    return network, match_weights(network, original.variables, None)


def _from_shapes(
    variables: Arrays,
    recipe: Recipe | None,
    data: DataInfo,
    scaling: Scaling | None,
    copy: int | None,
) -> tuple[Architecture, Arrays]:
    if recipe is None:
        raise LenetError(
            "it has neither a .meta graph nor a run record of its own, and shapes prove nothing"
            f" about activations or pooling. Give {option('recipe')}."
            f" {fitting_recipes(variables, data.image_shape, data.classes)}"
        )
    network = Architecture.build(recipe.layers, data.image_shape, data.classes)
    if scaling:  # The user's scaling replaces the recipe's own.
        network = _without_preparation(network)
    return network, match_weights(network, variables, copy)


def _without_preparation(network: Architecture) -> Architecture:
    """Without a recipe's own padding and scaling, where those were done outside the graph."""
    first = next(s for s in network.shaped_layers if not isinstance(s.layer, Pad | Rescale))
    return Architecture(network.shaped_layers[network.shaped_layers.index(first) :])


@contextlib.contextmanager
def _refusing(saved: VerifiedCheckpoint) -> Iterator[None]:
    """Names the checkpoint in each refusal."""
    try:
        yield
    except LenetError as error:
        raise LenetError(f"Cannot use {saved.prefix}: {str(error).rstrip('.')}.") from None
    except (ArithmeticError, LookupError, StopIteration, TypeError, ValueError) as error:
        # A .meta has no checksum, so a flipped bit shows only as an op that makes no sense.
        raise LenetError(f"Cannot use {saved.prefix}: its graph is damaged ({error!r}).") from error
