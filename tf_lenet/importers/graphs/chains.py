"""Finds each network in a saved graph, as a chain of ops from its images to its logits."""

from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.dropout import dropout_ending_in
from tf_lenet.importers.graphs.saved_graph import (
    FORMULAS,
    FUSED_NORMS,
    PIPELINE_OPS,
    PLACEHOLDER_OPS,
    READS,
    SavedGraph,
    is_training,
    node_name,
)

# Ops that take logits. The network ends where the nearest of them begins.
READS_LOGITS = {
    "Softmax", "LogSoftmax", "Exp", "ArgMax", "InTopK", "InTopKV2",
    "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits",
}  # fmt: skip
LOOPS = {"Exit", "While", "StatelessWhile"}
ADDS = {"Add", "AddV2", "BiasAdd"}
# Every op that the reader turns into a layer with weights, or names in its refusal.
WEIGHTED = {"Conv2D", "MatMul", "DepthwiseConv2dNative", "Conv3D", "BatchMatMulV2", "Einsum"}
ON_EACH_VALUE = {*FORMULAS, *READS, "Sigmoid", "Tanh", "Softplus", "Exp", "Erf", "Pow", "Square"}
BATCH_STATISTICS = (
    "normalises by the statistics of whatever it is given, and keeps no moving ones to use in their"
    " place"
)


class Link(NamedTuple):
    """One op of a chain. Dropout, unfused batch norm and a hand-made leaky ReLU count as one."""

    op: str
    node: tf.NodeDef  # The op that gives the output.
    source: str  # The tensor that it transforms.
    operands: list[str]  # Its other inputs, which do not depend on the images.
    number: float | None = None  # Dropout's keep_prob, or the slope of a hand-made leaky ReLU.

    @property
    def output(self) -> str:
        return f"{self.node.name}:0"


class ChainFinder:
    def __init__(self, graph: SavedGraph) -> None:
        self.graph = graph

    def last_layers(self) -> list[tf.NodeDef]:
        """The weighted ops that feed no other: one for each copy of a network in the graph."""
        graph = self.graph
        feeds_a_layer: set[str] = set()
        for name in reversed(graph.order):
            users = graph.consumers[name]
            if any(user.name in feeds_a_layer or self._is_layer(user) for user in users):
                feeds_a_layer.add(name)
        return [
            n for n in graph.nodes.values() if self._is_layer(n) and n.name not in feeds_a_layer
        ]

    def why_no_layers(self) -> str:
        """For a graph in which `last_layers` finds none."""
        graph = self.graph
        for node in (graph.nodes[name] for name in graph.order):
            if node.op in WEIGHTED and len(node.input) > 1 and "_grad" not in node.name:
                first, second = map(node_name, node.input[:2])
                if first in graph.from_weights - graph.from_input and second in graph.from_input:
                    return f"its op {node.name} has its examples in columns, which we lack"
                if any(graph.nodes[name].op in LOOPS for name in graph.upstream(node)):
                    return "its images pass through a loop, such as tf.map_fn, which we lack"
                if second in graph.from_weights:
                    return f"its first layer, {node.name}, reads no placeholder or input pipeline"
        return "its graph has no convolution or dense layer that reads images"

    def chain(self, last_layer: tf.NodeDef) -> list[Link]:
        links: list[Link] = []
        tensor = self._logits(last_layer)
        while (node := self.graph.node(tensor)).op not in PLACEHOLDER_OPS | PIPELINE_OPS:
            links.append(self._link(node))
            tensor = links[-1].source
        return links[::-1]

    def _is_layer(self, node: tf.NodeDef) -> bool:
        if node.op not in WEIGHTED or len(node.input) < 2:
            return False
        backward = "gradient" in node.name.lower() and "_grad" in node.name
        data, kernel = map(node_name, node.input[:2])
        graph = self.graph
        return (
            not backward
            and data in graph.from_input
            and kernel in graph.from_weights
            and kernel not in graph.from_input
        )

    def _logits(self, last_layer: tf.NodeDef) -> str:
        for node, source in self.graph.followers(last_layer):
            if node.op in READS_LOGITS or self._begins_sigmoid_loss(node):
                return f"{source.name}:0"
        cut_off = self.graph.from_weights - self.graph.from_input
        if any("Softmax" in self.graph.nodes[name].op for name in cut_off):
            raise LenetError("its graph is damaged: its images do not reach its softmax")
        # Nothing scores this network, so it ends where its last layer does.
        end = last_layer
        while step := next(filter(self._extends_layer, self.graph.consumers[end.name]), None):
            end = step
        return f"{end.name}:0"

    def _begins_sigmoid_loss(self, node: tf.NodeDef) -> bool:
        """Sigmoid cross-entropy has no op of its own. It takes exp(-|logits|) by a Select."""
        users = self.graph.consumers[node.name]
        return node.op in ("Select", "SelectV2") and any(user.op == "Exp" for user in users)

    def _extends_layer(self, node: tf.NodeDef) -> bool:
        """Whether it is a bias, a batch norm or an output's activation."""
        if node.op in ("Sigmoid", "Tanh", "Relu"):
            return True
        _, operands = self.graph.split_inputs(node)
        trained = any(node_name(tensor) in self.graph.from_weights for tensor in operands)
        return trained and node.op in ADDS | FUSED_NORMS | {"Mul"}

    def _link(self, node: tf.NodeDef) -> Link:
        if dropout := dropout_ending_in(self.graph, node):
            return Link("Dropout", node, dropout.source, [], dropout.keep_prob)
        carried, operands = self.graph.split_inputs(node)
        if norm := self._unfused_norm(node):
            return norm
        fork, ops = self._fork(carried) if len(carried) > 1 else (None, [])
        if fork and (slope := self._leaky_slope(node, fork)) is not None:
            return Link("LeakyRelu", node, fork, [], slope)
        if node.op == "Merge":  # Name what the tf.cond holds, rather than the Merge itself.
            node = self.graph.node(self.graph.through_identities(node.input[0]))
            raise LenetError(f"its graph has the op {node.op} inside a tf.cond, which we lack")
        if node.op in FUSED_NORMS and is_training(node):
            raise LenetError(f"its batch norm {node.name} {BATCH_STATISTICS}")
        if len(carried) > 1 and self._uses_batch_statistics(carried):
            raise LenetError(f"its op {node.name} {BATCH_STATISTICS}")
        if fork:
            raise LenetError(
                f"its op {node.name} joins several branches that make an activation out of"
                f" {', '.join(dict.fromkeys([*ops, node.op]))}, and we lack that activation"
            )
        if len(carried) != 1:
            raise LenetError(
                f"its graph is not a plain chain of layers: the op {node.op} ({node.name}) joins"
                " several branches"
            )
        return Link(node.op, node, carried[0], operands)

    def _fork(self, branches: list[str]) -> tuple[str | None, list[str]]:
        """The tensor from which all the branches come by ops on single values, and those ops."""
        graph, ops, ends = self.graph, list[str](), set(branches)
        while len(ends) > 1:
            latest = max(ends, key=lambda tensor: graph.order.index(node_name(tensor)))
            if (node := graph.node(latest)).op not in ON_EACH_VALUE:
                return None, []
            ops.insert(0, node.op)
            ends = ends - {latest} | set(graph.split_inputs(node)[0])
        return ends.pop(), ops

    def _leaky_slope(self, end: tf.NodeDef, source: str) -> float | None:
        """Scripts write a leaky ReLU in many ways, so we try the ops out on some numbers."""
        probes = (-1000, -1, 1, 1000)
        results = [self.graph.number(f"{end.name}:0", {source: x}) or 0 for x in probes]
        slope = -results[1]
        leaky = np.allclose(results, [max(x, slope * x) for x in probes], rtol=1e-5)
        return slope if leaky else None

    def _unfused_norm(self, node: tf.NodeDef) -> Link | None:
        """tf.nn.batch_normalization is x * factor + (shift - mean * factor).

        The factor is scale * rsqrt(variance + epsilon). The link's operands are the scale, shift,
        mean, variance and epsilon, with "" for a scale or a shift that it does without.
        """
        graph = self.graph

        def inputs_if(tensor: str, *ops: str) -> list[str]:
            return graph.inputs(graph.node(tensor)) if graph.node(tensor).op in ops else []

        match inputs_if(node.name, "Add", "AddV2"):
            case [product, offset] if len(factors := inputs_if(product, "Mul")) == 2:
                source, factor = factors
            case _:
                return None
        root, scale = inputs_if(factor, "Mul") or (factor, "")
        shift, moved = inputs_if(offset, "Sub") or ("", offset)
        spread = [t for total in inputs_if(root, "Rsqrt") for t in inputs_if(total, "Add", "AddV2")]
        mean, *rest = inputs_if(moved, "Mul") or [""]
        if not spread or rest != [factor] or node_name(factor) in graph.from_input:
            return None
        if not shift:  # Then it is x * factor + -mean * factor.
            mean, *_ = inputs_if(mean, "Neg") or [""]
        return Link("BatchNorm", node, source, [scale, shift, mean, *spread]) if mean else None

    def _uses_batch_statistics(self, tensors: list[str]) -> bool:
        """Whether a square root of the images' values is among the last few ops before these."""
        for _ in range(4):
            nodes = [self.graph.node(tensor) for tensor in tensors]
            if any(node.op in ("Rsqrt", "Sqrt") for node in nodes):
                return True
            tensors = [tensor for node in nodes for tensor in self.graph.split_inputs(node)[0]]
        return False
