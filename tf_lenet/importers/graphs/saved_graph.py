"""A saved graph as plain data, with the questions that the reader asks of it. Nothing here runs."""

import collections
import graphlib
import math
from collections.abc import Callable, Iterator

import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array
from tf_lenet.errors import LenetError

MAX_NODES = 200_000
MAX_CONSTANT_VALUES = 250_000_000  # Some scripts put their whole data set in the graph.

VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}
PLACEHOLDER_OPS = {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"}
PIPELINE_OPS = {"IteratorGetNext", "QueueDequeueV2", "QueueDequeueManyV2", "QueueDequeueUpToV2"}
FUSED_NORMS = {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}
SHAPE_OPS = {"Shape", "ShapeN", "Size", "Rank"}  # They see a tensor's shape, but not its values.


def node_name(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def _values(constant: tf.NodeDef) -> int:
    return int(math.prod(axis.size for axis in constant.attr["value"].tensor.tensor_shape.dim))


class SavedGraph:
    def __init__(self, graph_def: tf.GraphDef, saver_scope: str) -> None:
        if len(graph_def.node) > MAX_NODES:
            raise LenetError(f"its graph has more than the limit of {MAX_NODES:,} ops")
        self.versions = graph_def.versions
        self.saver_scope = saver_scope  # Of the Saver that wrote the checkpoint; there may be more.
        self.nodes: dict[str, tf.NodeDef] = {node.name: node for node in graph_def.node}
        self.consumers: dict[str, list[tf.NodeDef]] = collections.defaultdict(list)
        sources: dict[str, list[str]] = {}
        for node in graph_def.node:
            # A few bytes can stand for a constant of any size.
            if node.op == "Const" and _values(node) > MAX_CONSTANT_VALUES:
                raise LenetError(f"its constant {node.name} is too large for a LeNet")
            for name in map(node_name, self.inputs(node)):
                if name not in self.nodes:
                    raise LenetError(f"its graph is damaged: {node.name} reads a missing op")
                self.consumers[name].append(node)
            loops_back = node.op == "NextIteration"
            sources[node.name] = [] if loops_back else list(map(node_name, self.inputs(node)))
        try:
            self.order = list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError:
            raise LenetError("its graph is damaged: it has a cycle") from None

        self.from_variables = self.downstream(lambda node: node.op in VARIABLE_OPS)
        self.from_random = self.downstream(lambda node: "RandomUniform" in node.op)
        self.from_input = self.downstream(self._may_be_input)

    @staticmethod
    def inputs(node: tf.NodeDef) -> list[str]:
        """Its input tensors, each as "op:index", without the control inputs."""
        return [name if ":" in name else f"{name}:0" for name in node.input if name[:1] != "^"]

    def node(self, tensor: str) -> tf.NodeDef:
        return self.nodes[node_name(tensor)]

    def downstream(self, is_source: Callable[[tf.NodeDef], bool]) -> set[str]:
        """The ops whose values depend on an op that `is_source`, those included."""
        reached: set[str] = set()
        for name in self.order:
            node = self.nodes[name]
            fed = any(node_name(tensor) in reached for tensor in self.inputs(node))
            if is_source(node) or (fed and node.op not in SHAPE_OPS):
                reached.add(name)
        return reached

    def upstream(self, end: tf.NodeDef) -> set[str]:
        """The ops that `end` depends on."""
        reached: set[str] = set()
        pending = [end]
        while pending:
            names = set(map(node_name, self.inputs(pending.pop()))) - reached
            reached |= names
            pending += [self.nodes[name] for name in names]
        return reached

    def followers(self, start: tf.NodeDef) -> Iterator[tuple[tf.NodeDef, tf.NodeDef]]:
        """Each op that depends on `start`'s values, nearest first, with the op that it reads."""
        queue, seen = collections.deque([start]), {start.name}
        while queue:
            source = queue.popleft()
            for node in self.consumers[source.name]:
                if node.name not in seen and node.op not in SHAPE_OPS:
                    seen.add(node.name)
                    queue.append(node)
                    yield node, source

    def saved_name(self, variable: tf.NodeDef) -> str:
        """What the Saver calls a variable: its own name, unless the script gave it another."""
        for assign in self.consumers[variable.name]:
            if assign.op in ("Assign", "AssignVariableOp"):
                tensor = self.through_identities(self.inputs(assign)[1])
                restore = self.node(tensor)
                if restore.op == "RestoreV2" and restore.name.startswith(f"{self.saver_scope}/"):
                    names = self.node(restore.input[1]).attr["value"].tensor.string_val
                    return str(names[int(tensor.partition(":")[2])].decode())
        return str(variable.name)

    @staticmethod
    def constant(node: tf.NodeDef) -> Array | None:
        if node.op != "Const":
            return None
        value: Array = tf.make_ndarray(node.attr["value"].tensor)
        return value

    def through_identities(self, tensor: str) -> str:
        while (node := self.node(tensor)).op == "Identity":
            tensor = self.inputs(node)[0]
        return tensor

    def _may_be_input(self, node: tf.NodeDef) -> bool:
        """Whether it could hold images, as keep_prob or a batch size could not."""
        if node.op not in PLACEHOLDER_OPS:
            return node.op in PIPELINE_OPS
        shape = node.attr["shape"].shape
        if len(shape.dim) >= 2:
            return True
        # With no shape stated, images give themselves away by what is done to them first.
        return any(
            user.op in ("Reshape", "Conv2D", "MatMul") and node_name(user.input[0]) == node.name
            for user in self.consumers[node.name]
            if not shape.dim
        )
