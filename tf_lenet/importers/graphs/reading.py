"""From a graph and its variables' values to a network of ours, with a way to run the original."""

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Shape, show_shape
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.importers.by_shapes import match_weights, without_preparation
from tf_lenet.importers.graphs.copies import choose_network
from tf_lenet.importers.graphs.functions import inline_functions
from tf_lenet.importers.graphs.inference import settle_conds, use_moving_statistics
from tf_lenet.importers.graphs.pipelines import stated_scaling
from tf_lenet.importers.graphs.reader import ARITHMETIC, ChainReader
from tf_lenet.importers.graphs.running import first_weights
from tf_lenet.importers.graphs.saved_graph import SavedGraph
from tf_lenet.importers.imported import Imported, Original


def read_graph(
    meta: tf.MetaGraphDef, variables: Arrays, recipe: Recipe | None, copy: int | None, likely: Shape
) -> Imported:
    """With a `recipe`, the layers are that one's. `likely` is for a graph that states no size."""
    # TensorFlow 1 restores in an op such as save/restore_all, and TensorFlow 2 in a function.
    restore = meta.saver_def.restore_op_name
    graph = SavedGraph(
        inline_functions(meta.graph_def), restore.rpartition("/")[0] or restore, variables
    )
    graph, switched = use_moving_statistics(settle_conds(graph))
    runnable, notes = choose_network(graph, variables, copy, likely)
    chain, reader = runnable.chain, ChainReader(runnable)
    shape = reader.input_positions.shape

    if recipe is None:
        reader.read_layers()
        architecture = reader.builder.architecture(shape, reader.classes)
        weights = reader.builder.weights
    else:
        architecture = Architecture.build(recipe.layers, shape, reader.classes)
        if not any(link.op in ARITHMETIC | {"Pad"} for link in chain[: first_weights(chain)]):
            architecture = without_preparation(architecture)  # Its script did that beforehand.
        weights = match_weights(architecture, runnable.variables, None)

    def run(images: Array) -> Array:
        order = np.argsort(reader.input_positions.ravel())
        inputs, output = images.reshape(len(images), -1)[:, order], chain[-1].output
        batches = [batch[output] for batch in runnable.run(inputs, [output])]
        return np.concatenate(batches).reshape(-1, reader.classes)[: len(images)]

    scaling, per_image = stated_scaling(graph, chain[0].source)
    if per_image:
        notes.append(
            f"Its input pipeline scales each image by that image's own values ({per_image}), as"
            " tf.image.per_image_standardization does. We do not: its answers are right only for"
            " images that you have scaled so."
        )
    if runnable.size_is_guessed:
        notes.append(f"Its graph states no input size, and runs on {show_shape(shape)}.")
    if switched & (graph.upstream(chain[-1].node) | {chain[-1].node.name}):
        notes.append("Its batch norm is fixed in training mode; the moving statistics are used.")
    if any(
        value.dtype.kind == "f" and value.dtype != np.float32
        for value in runnable.variables.values()
    ):
        notes.append("Its variables are not float32; it is proven and run as if they were.")
    return Imported(
        architecture,
        weights,
        Original(run, "its own graph"),
        reader.builder.origins,
        tuple(reader.fed_dropouts),
        runnable.takes_whole_numbers,
        scaling,
        tuple(notes),
    )
