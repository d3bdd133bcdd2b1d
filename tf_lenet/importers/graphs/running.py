"""Runs the ops that extracting.py has copied out of a saved graph."""

import math

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import MAX_ACTIVATIONS
from tf_lenet.descriptions.layers import Shape, show_shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.chains import Link
from tf_lenet.importers.graphs.extracting import INPUT, extract
from tf_lenet.importers.graphs.saved_graph import SavedGraph, attribute
from tf_lenet.v1.session import new_session

MAX_FIXED_BATCH = 10_000
USUAL_SIDES = (28, 32, 24, 20, 16, 8, 14, 40, 48, 50, 64, 96, 100, 128)


class RunnableChain:
    """A chain's own ops, with the checkpoint's values for its variables and dropout off."""

    def __init__(self, graph: SavedGraph, chain: list[Link], saved: Arrays, likely: Shape) -> None:
        """`likely` is the shape of the images to try first, if the graph states none."""
        self.graph, self.chain = graph, chain
        self._graph_def, self.variables = extract(graph, chain, saved)
        first = chain[0].node
        dtype = tf.as_dtype(
            attribute(first, "SrcT").type or attribute(first, "T").type or tf.float32
        )
        self.takes_whole_numbers = bool(dtype.is_integer)
        self._dtype = dtype if dtype.is_integer else tf.float32
        placeholder = self._graph_def.node.add(name=INPUT, op="Placeholder")
        placeholder.attr["dtype"].type = self._dtype.as_datatype_enum

        # Some scripts fix the batch's size, or give the images' only when they reshape them.
        stated = graph.stated_shape(chain[0].source) or [-1]
        targets = [self._reshape_target(link) for link in chain]
        self._batch = next((sizes[0] for sizes in [stated, *targets] if sizes[0] > 0), None)
        shapes = [sizes[1:] for sizes in [stated, *targets[: first_weights(chain)]]]
        self.input_shape: Shape = next((tuple(s) for s in shapes if min(s, default=0) > 0), ())
        self.size_is_guessed = not self.input_shape
        values = (self._batch or 1) * math.prod(self.input_shape)
        if (self._batch or 1) > MAX_FIXED_BATCH or values > MAX_ACTIVATIONS // 10:
            raise LenetError("its input is too large for a LeNet")
        if self.size_is_guessed:
            self._find_input_shape(likely)

    def run(self, inputs: Array, tensors: list[str]) -> list[Arrays]:
        """These tensors' values, batch by batch. A fixed batch is filled by repeating inputs."""
        size = self._batch or len(inputs)
        batches = np.resize(inputs, (math.ceil(len(inputs) / size), size, *self.input_shape))
        try:
            with tf.Graph().as_default() as graph:
                feed = tf.placeholder(self._dtype, batches.shape[1:])
                tf.import_graph_def(self._graph_def, {INPUT: feed}, name="saved")
            _check_size(graph)
            names = {
                name: feed if name == self.chain[0].source else f"saved/{name}" for name in tensors
            }
            with new_session(graph, "cpu") as session:
                return [session.run(names, {feed: batch}) for batch in batches]
        except (tf.OpError, ValueError, TypeError) as error:
            raise LenetError(f"its graph does not run: {str(error).splitlines()[0]}") from None

    def _reshape_target(self, link: Link) -> list[int]:
        """[-1] unless it is a reshape to constant sizes."""
        if link.op != "Reshape":
            return [-1]
        node = self.graph.node(self.graph.through_identities(link.operands[0]))
        if node.op == "Pack":  # As in [tf.shape(x)[0], 28, 28, 1].
            return [int(self.graph.number(name) or -1) for name in self.graph.inputs(node)]
        sizes = self.graph.constant(node)
        return [-1] if sizes is None else sizes.tolist()

    def _find_input_shape(self, likely: Shape) -> None:
        """The first size at which the maps fit the dense layer after them."""
        flat = self.chain[first_weights(self.chain)].op == "MatMul"
        sides = [likely[:2], *((side, side) for side in USUAL_SIDES)]
        for shape in [likely, *((*pair, channels) for pair in sides for channels in (1, 3))]:
            self.input_shape = (math.prod(shape),) if flat else shape
            try:
                self.run(np.zeros(shape)[None], [self.chain[-1].output])
            except LenetError:
                continue
            return
        raise LenetError(
            f"its graph does not state the size of its input, and runs neither on"
            f" {show_shape(likely)} images nor on square ones of any usual size"
        )


def first_weights(chain: list[Link]) -> int:
    return next(index for index, link in enumerate(chain) if link.op in ("Conv2D", "MatMul"))


def _check_size(graph: tf.Graph) -> None:
    """One flipped bit in a padding can ask for all of the memory."""
    for op in graph.get_operations():
        if any((tensor.shape.num_elements() or 0) > MAX_ACTIVATIONS for tensor in op.outputs):
            raise LenetError(f"its op {op.type} gives too many values for a LeNet")
