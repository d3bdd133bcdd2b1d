"""Follows an input pipeline back from the network, to learn how it scales pixels."""

import tensorflow.compat.v1 as tf

from tf_lenet.importers.graphs.functions import DATASET_ELEMENT, result_name
from tf_lenet.importers.graphs.saved_graph import DEQUEUES, READS, SavedGraph, attribute
from tf_lenet.importers.pixels import Scaling, scaling_of_bytes

# They move pixels about, and leave their range as it is.
REARRANGE = {
    *READS, "Reshape", "Transpose", "Squeeze", "ExpandDims", "Slice", "StridedSlice", "Gather",
    "GatherV2", "Reverse", "ReverseV2", "Pad", "ResizeBilinear", "ResizeNearestNeighbor", "Merge",
    "EnsureShape", "Cast",
}  # fmt: skip


def stated_scaling(graph: SavedGraph, tensor: str) -> tuple[Scaling | None, str | None]:
    """The scaling of `tensor`, the network's input, if the ops before it tell.

    Or, in second place, the op that scales it by a number that differs from image to image.
    """
    scale, offset = 1.0, 0.0  # The network's input is scale * (the tensor that we are at) + offset.
    for _ in graph.nodes:  # No path is longer than the graph.
        node, index = graph.node(tensor), int(tensor.partition(":")[2])
        inputs = graph.inputs(node)
        numbers = [graph.number(name) for name in inputs]
        if node.op == "Cast" and tf.as_dtype(attribute(node, "SrcT").type).is_integer:
            return scaling_of_bytes(scale, offset, sure=True), None
        match node.op, numbers:
            case "Mul", [None, float(factor)] | [float(factor), None]:
                scale *= factor
            case "RealDiv" | "Div", [None, float(divisor)]:
                scale /= divisor
            case "RealDiv" | "Div", [None, None]:
                return None, node.name
            case "Add" | "AddV2", [None, float(term)] | [float(term), None]:
                offset += scale * term
            case "Sub", [None, float(term)]:
                offset -= scale * term
            case op, _ if op not in REARRANGE:
                if not (earlier := _before_buffer(graph, node, index)):
                    break
                tensor = earlier
                continue
        tensor = inputs[numbers.index(None) if None in numbers else 0]
    return scaling_of_bytes(scale, offset, sure=False), None


def _before_buffer(graph: SavedGraph, node: tf.NodeDef, index: int) -> str | None:
    """What goes into the queue or the data set whose component `index` this op takes out."""
    if node.op in DEQUEUES:
        users = graph.consumers[graph.node(node.input[0]).name]
        return next((graph.inputs(n)[1 + index] for n in users if "Enqueue" in n.op), None)
    if node.op == DATASET_ELEMENT:
        return _last_map(graph, graph.node(node.input[0]), int(node.name.rpartition("_")[2]))
    if node.op.startswith("IteratorGetNext"):
        iterator = graph.node(node.input[0])
        makers = [n.input[0] for n in graph.consumers[iterator.name] if n.op == "MakeIterator"]
        datasets = makers or [result_name(iterator.name, 0)]
        if datasets[0].partition(":")[0] in graph.nodes:
            return _last_map(graph, graph.node(datasets[0]), index)
    return None


def _last_map(graph: SavedGraph, dataset: tf.NodeDef, index: int) -> str | None:
    """Component `index` as the nearest map function gives it. Other steps batch and shuffle."""
    while (result := result_name(dataset.name, index)) not in graph.nodes:
        if not dataset.input:
            return None
        if dataset.op == "ZipDataset":  # Of images and labels, each with a component of its own.
            dataset, index = graph.node(dataset.input[index]), 0
        else:
            dataset = graph.node(dataset.input[0])
    return f"{result}:0"
