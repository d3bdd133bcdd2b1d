"""Recognises dropout, which is no op of its own but several, in any TensorFlow's spelling."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from tf_lenet.importers.graphs.saved_graph import (
    PLACEHOLDER_OPS,
    VARIABLE_OPS,
    SavedGraph,
    node_name,
)


class Dropout(NamedTuple):
    source: str
    keep_prob: float | None  # None if it was only ever fed.


def dropout_ending_in(graph: SavedGraph, node: tf.NodeDef) -> Dropout | None:
    """It scales its input by 1 / keep_prob, and then `node` masks that at random."""
    carried, others = graph.split_inputs(node)
    masked = any(node_name(tensor) in graph.from_random for tensor in others)
    if not (node.op in ("Mul", "Select", "SelectV2") and len(carried) == 1 and masked):
        return None
    scaling = graph.node(carried[0])
    sources, factors = graph.split_inputs(scaling)
    if scaling.op not in ("Mul", "RealDiv", "Div") or len(sources) != 1:
        return None
    if not (factor := graph.number(factors[0])):
        return Dropout(sources[0], None)
    keep_prob = round(1 / factor if scaling.op == "Mul" else factor, 6)
    # A placeholder or a variable that now keeps everything had another value while training.
    upstream = graph.upstream(graph.node(factors[0])) | {node_name(factors[0])}
    fed = keep_prob == 1 and any(
        graph.nodes[name].op in PLACEHOLDER_OPS | VARIABLE_OPS for name in upstream
    )
    return Dropout(sources[0], None if fed else keep_prob)
