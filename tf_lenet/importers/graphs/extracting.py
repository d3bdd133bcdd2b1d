"""Copies a network's own forward ops out of a saved graph, and only ops that compute.

Nothing else of a stranger's graph is ever run, so it cannot touch a file.
"""

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.chains import Link
from tf_lenet.importers.graphs.saved_graph import (
    FUSED_NORMS,
    VARIABLE_OPS,
    SavedGraph,
    attribute,
    node_name,
)

SAFE_OPS = FUSED_NORMS | {
    "Conv2D", "MatMul", "BiasAdd", "MaxPool", "AvgPool", "Pad",
    "Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh", "Softplus", "Softsign",
    "Add", "AddV2", "Sub", "Mul", "RealDiv", "Div", "FloorDiv", "Maximum", "Minimum", "Neg",
    "Abs", "CheckNumerics", "Dequantize",
    "Sqrt", "Rsqrt", "Square", "Pow", "Reciprocal", "Sum", "Mean", "Max", "Prod",
    "Const", "Identity", "StopGradient", "Snapshot", "Cast", "PlaceholderWithDefault",
    "Reshape", "Squeeze", "ExpandDims", "Transpose", "Split", "EnsureShape",
    # What graphs use to work out shapes.
    "Shape", "Size", "Rank", "Pack", "Unpack", "Concat", "ConcatV2", "Slice", "StridedSlice",
    "Equal", "Where", "GatherV2", "SparseToDense", "Fill", "Range", "ZerosLike", "OnesLike",
}  # fmt: skip
INPUT = "tf_lenet_input"
FLOAT = tf.float32.as_datatype_enum
OTHER_FLOATS = {dtype.as_datatype_enum for dtype in (tf.float16, tf.bfloat16, tf.float64)}
TO_CHANNELS_LAST, TO_CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def extract(graph: SavedGraph, chain: list[Link], saved: Arrays) -> tuple[tf.GraphDef, Arrays]:
    """What the logits need, from a placeholder named `INPUT` on, in float32 and with dropout off.

    Also returns the variables that it reads, by their names in the graph.
    """
    extracted, variables = tf.GraphDef(versions=graph.versions), {}
    dropouts = {link.node.name: link.source for link in chain if link.op == "Dropout"}
    source, pending, seen = chain[0].source, [chain[-1].output], set()
    while pending:
        tensor = pending.pop()
        if tensor == source or node_name(tensor) in seen:
            continue
        original = graph.node(tensor)
        seen.add(name := original.name)
        inputs = graph.inputs(original)
        if original.op in VARIABLE_OPS:
            variables[name] = _value(graph, original, saved)
            node, inputs = _constant(name, variables[name]), []
        elif attribute(original, "dtype").type in OTHER_FLOATS and original.op == "Const":
            node = _constant(name, tf.make_ndarray(original.attr["value"].tensor))
        elif name in dropouts or original.op == "ReadVariableOp":
            inputs = [dropouts.get(name, inputs[0])]
            dtype = attribute(original, "T").type or attribute(original, "dtype").type
            node = tf.NodeDef(name=name, op="Identity", attr={"T": tf.AttrValue(type=dtype)})
        elif original.op in SAFE_OPS:
            # Attributes such as _class tie an op to the device of another, which may not be copied.
            own = {key: value for key, value in original.attr.items() if not key.startswith("_")}
            node = tf.NodeDef(name=name, op=original.op, attr=own)
        else:
            raise LenetError(f"its graph has the op {original.op} ({name}), which we lack")
        for setting in node.attr.values():
            if setting.type in OTHER_FLOATS:
                setting.type = FLOAT
        node.input.extend(INPUT if tensor == source else tensor for tensor in inputs)
        extracted.node.extend(_with_channels_last(node))
        pending += inputs
    return extracted, variables


def _constant(name: str, value: Array) -> tf.NodeDef:
    is_float = tf.as_dtype(value.dtype).is_floating
    tensor = tf.make_tensor_proto(value.astype(np.float32) if is_float else value)
    attr = {"value": tf.AttrValue(tensor=tensor), "dtype": tf.AttrValue(type=tensor.dtype)}
    return tf.NodeDef(name=name, op="Const", attr=attr)


def _with_channels_last(node: tf.NodeDef) -> list[tf.NodeDef]:
    """A CPU convolves and pools only with channels last, so any other goes between transposes."""
    if attribute(node, "data_format").s != b"NCHW" or node.op == "BiasAdd":
        return [node]

    def transpose(name: str, tensor: str, order: list[int]) -> list[tf.NodeDef]:
        inputs, attr = [tensor, f"{name}/order"], {"T": tf.AttrValue(type=FLOAT)}
        made = tf.NodeDef(name=name, op="Transpose", input=inputs, attr=attr)
        return [made, _constant(f"{name}/order", np.array(order, np.int32))]

    name, inner = node.name, f"{node.name}/channels_last"
    before = transpose(f"{inner}/input", node.input[0], TO_CHANNELS_LAST)
    node.name, node.input[0], node.attr["data_format"].s = inner, f"{inner}/input", b"NHWC"
    for key in {"strides", "ksize", "dilations"} & set(node.attr):
        sizes = node.attr[key].list.i
        sizes[:] = [sizes[axis] for axis in TO_CHANNELS_LAST]
    return [*before, node, *transpose(name, inner, TO_CHANNELS_FIRST)]


def _value(graph: SavedGraph, variable: tf.NodeDef, saved: Arrays) -> Array:
    name, part = graph.saved_as(variable)
    if (value := saved.get(name)) is None:
        if "moving_" in variable.name:
            raise LenetError(
                f"batch norm's moving statistics, such as {variable.name}, were never saved, as"
                " happens when a Saver is given only the trainable variables"
            )
        raise LenetError(
            f"its graph reads the variable {variable.name}, which it holds no value for: that was"
            " left out when saving, or the graph belongs to another checkpoint"
        )
    if part:  # Such as "784 10 0,392:-": the whole shape, then a start and a length for each axis.
        spans = [span.partition(",") for span in part.split()[-1].split(":")]
        value = value[
            tuple(slice(int(a), int(a) + int(n)) if n else slice(None) for a, _, n in spans)
        ]
    shape = tuple(axis.size for axis in attribute(variable, "shape").shape.dim)
    if value.shape != shape:
        raise LenetError(
            f"its variable {variable.name} has the shape {value.shape}, but {shape} in its graph,"
            " which so belongs to another checkpoint"
        )
    return value
