"""Runs a saved graph's own forward ops, and only ops that compute: none can touch a file."""

import math

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import MAX_ACTIVATIONS
from tf_lenet.descriptions.layers import Shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.chains import Link
from tf_lenet.importers.graphs.saved_graph import VARIABLE_OPS, SavedGraph, node_name
from tf_lenet.v1.session import new_session

SAFE_OPS = {
    "Conv2D", "MatMul", "BiasAdd", "MaxPool", "AvgPool", "Pad",
    "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3",
    "Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Softplus", "Softsign",
    "Add", "AddV2", "Sub", "Mul", "RealDiv", "Div", "FloorDiv", "Maximum", "Neg", "Rsqrt", "Square",
    "Sum", "Mean", "Prod", "Const", "Identity", "Cast", "PlaceholderWithDefault",
    "Reshape", "Squeeze", "ExpandDims", "Transpose",
    "Shape", "Size", "Pack", "ConcatV2", "Slice", "StridedSlice",
}  # fmt: skip
MAX_FIXED_BATCH = 10_000
INPUT = "tf_lenet_input"


class OriginalNetwork:
    """A chain's own ops, with the checkpoint's values for its variables and dropout off."""

    def __init__(self, graph: SavedGraph, chain: list[Link], variables: Arrays) -> None:
        self.chain = chain
        self.variables: Arrays = {}  # Those that the chain reads, by their names in the graph.
        self._input = chain[0].source
        self._graph_def = tf.GraphDef(versions=graph.versions)
        self._extract(graph, variables)

        source, index = graph.node(self._input), int(self._input.partition(":")[2])
        shapes = source.attr["_output_shapes"].list.shape
        stated = source.attr["shape"].shape if "shape" in source.attr else shapes[index]
        sizes = [dimension.size for dimension in stated.dim]
        self._batch = sizes[0] if sizes and sizes[0] > 0 else None  # Some scripts fix it.
        self.input_shape: Shape = tuple(sizes[1:])
        if len(sizes) < 2 or min(self.input_shape) < 1:
            self.input_shape = self._shape_from_reshape(graph)
        self._batch = self._batch or self._batch_from_reshapes(graph)
        values = (self._batch or 1) * math.prod(self.input_shape)
        if (self._batch or 1) > MAX_FIXED_BATCH or values > MAX_ACTIVATIONS // 10:
            raise LenetError("its input is too large for a LeNet")
        types = source.attr["output_types" if "output_types" in source.attr else "component_types"]
        self._dtype = tf.as_dtype(source.attr["dtype"].type or types.list.type[index])
        placeholder = self._graph_def.node.add(name=INPUT, op="Placeholder")
        placeholder.attr["dtype"].type = self._dtype.as_datatype_enum

    def run(self, inputs: Array, tensors: list[str]) -> Arrays:
        """These tensors' values for one batch: `inputs`, repeated if the graph fixes the size."""
        batch = np.resize(inputs, (self._batch or len(inputs), *self.input_shape))
        try:
            with tf.Graph().as_default() as graph:
                feed = tf.placeholder(self._dtype, batch.shape)
                tf.import_graph_def(self._graph_def, {INPUT: feed}, name="saved")
            _check_size(graph)
            names = {name: feed if name == self._input else f"saved/{name}" for name in tensors}
            with new_session(graph, "cpu") as session:
                return dict(session.run(names, {feed: batch}))
        except (tf.OpError, ValueError, TypeError) as error:
            raise LenetError(f"its graph does not run: {str(error).splitlines()[0]}") from None

    @property
    def takes_whole_numbers(self) -> bool:
        return bool(self._dtype.is_integer)

    def _extract(self, graph: SavedGraph, variables: Arrays) -> None:
        """Copies what the logits need, and nothing that leads to the input."""
        dropouts = {link.node.name: link.source for link in self.chain if link.op == "Dropout"}
        pending, seen = [self.chain[-1].output], set()
        while pending:
            tensor = pending.pop()
            if tensor == self._input or node_name(tensor) in seen:
                continue
            original = graph.node(tensor)
            seen.add(original.name)
            node = self._graph_def.node.add(name=original.name, op=original.op)
            inputs = graph.inputs(original)
            if original.op in VARIABLE_OPS:
                value = self.variables[original.name] = _value(graph, original, variables)
                node.op, inputs = "Const", []
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
                node.attr["dtype"].type = node.attr["value"].tensor.dtype
            elif original.name in dropouts or original.op == "ReadVariableOp":
                node.op, inputs = "Identity", [dropouts.get(original.name, inputs[0])]
                node.attr["T"].CopyFrom(original.attr["T" if "T" in original.attr else "dtype"])
            elif original.op in SAFE_OPS:
                _copy_attributes(original, node)
            else:
                raise LenetError(
                    f"its graph has the op {original.op} ({original.name}), which we lack"
                )
            node.input.extend(INPUT if name == self._input else name for name in inputs)
            pending += inputs

    def _reshape_targets(self, graph: SavedGraph) -> list[list[int]]:
        shapes = [graph.node(link.operands[0]) for link in self.chain if link.op == "Reshape"]
        return [shape.tolist() for shape in map(graph.constant, shapes) if shape is not None]

    def _shape_from_reshape(self, graph: SavedGraph) -> Shape:
        targets = self._reshape_targets(graph)
        if self.chain[0].op != "Reshape" or not targets or min(targets[0][1:], default=0) < 1:
            raise LenetError("its graph does not state the size of its input")
        return tuple(targets[0][1:])

    def _batch_from_reshapes(self, graph: SavedGraph) -> int | None:
        return next((shape[0] for shape in self._reshape_targets(graph) if shape[0] > 0), None)


def _check_size(graph: tf.Graph) -> None:
    """One flipped bit in a padding can ask for all of the memory."""
    for op in graph.get_operations():
        if any((tensor.shape.num_elements() or 0) > MAX_ACTIVATIONS for tensor in op.outputs):
            raise LenetError(f"its op {op.type} gives too many values for a LeNet")


def _value(graph: SavedGraph, variable: tf.NodeDef, variables: Arrays) -> Array:
    value = variables.get(graph.saved_name(variable))
    shape = tuple(dimension.size for dimension in variable.attr["shape"].shape.dim)
    if value is None or value.shape != shape:
        raise LenetError(
            f"it lacks the variable {variable.name} of shape {shape}, which its graph reads;"
            " it is damaged, or the .meta belongs to another checkpoint"
        )
    return value


def _copy_attributes(original: tf.NodeDef, node: tf.NodeDef) -> None:
    if original.attr.get("data_format", tf.AttrValue(s=b"NHWC")).s != b"NHWC":
        raise LenetError(
            f"its op {original.op} ({original.name}) has channels first, which we lack"
        )
    for key, value in original.attr.items():
        # Attributes such as _class tie an op to the device of another, which may not be copied.
        if not key.startswith("_"):
            node.attr[key].CopyFrom(value)
