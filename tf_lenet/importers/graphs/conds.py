"""Settles each tf.cond that holds a batch norm on the side that it takes after training."""

import tensorflow.compat.v1 as tf

from tf_lenet.importers.graphs.saved_graph import FUSED_NORMS, VARIABLE_OPS, SavedGraph, node_name


def settle_conds(graph: SavedGraph) -> SavedGraph:
    """Returns the graph with each such tf.cond replaced by its branch for inference.

    In a TensorFlow 1 graph, a tf.cond is a Switch op on each way in and a Merge op on each way out.
    Its flag may mean "training" or "testing", so the branches are told apart by what they do. Any
    other Merge is left for chains.py, which reads it as dropout or refuses it.
    """
    if not any(node.op == "Merge" for node in graph.nodes.values()):
        return graph
    graph_def = tf.GraphDef(versions=graph.versions)
    for original in graph.nodes.values():
        node = graph_def.node.add()
        node.CopyFrom(original)
        inputs = graph.inputs(node)
        if node.op == "Merge":
            stored = [tensor for tensor in inputs if _uses_stored_statistics(graph, tensor)]
            others = {node_name(tensor) for tensor in inputs if tensor not in stored}
            # One branch uses the stored statistics, and the other computes them from the batch.
            if len(stored) == 1 and others <= graph.from_input:
                node.op, inputs = "Identity", stored
                del node.attr["N"]
        node.input[:] = [_before_switches(graph, tensor) for tensor in inputs]
    return SavedGraph(graph_def, graph.saver_scope)


def _uses_stored_statistics(graph: SavedGraph, tensor: str) -> bool:
    """Whether it is a batch norm at inference, or a variable such as its moving mean."""
    while (node := graph.node(tensor)).op in ("Identity", "Switch", "RefSwitch", "ReadVariableOp"):
        tensor = graph.inputs(node)[0]
    if node.op in FUSED_NORMS:
        return "is_training" in node.attr and not node.attr["is_training"].b
    return node.op in VARIABLE_OPS


def _before_switches(graph: SavedGraph, tensor: str) -> str:
    while (node := graph.node(tensor)).op in ("Switch", "RefSwitch"):
        tensor = graph.inputs(node)[0]
    return tensor
