"""A saved graph as plain data, with the questions that the reader asks of it. Nothing here runs."""

import collections
import graphlib
import math
import operator
from collections.abc import Callable, Iterator, Mapping

import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.errors import LenetError

MAX_CONSTANT_VALUES = 250_000_000  # Some scripts put their whole data set in the graph.

VARIABLE_OPS = {"Variable", "VariableV2", "VarHandleOp"}
PLACEHOLDER_OPS = {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"}
DEQUEUES = {
    f"QueueDequeue{amount}{version}" for amount in ("", "Many", "UpTo") for version in ("", "V2")
}
PIPELINE_OPS = DEQUEUES | {
    "IteratorGetNext",
    "IteratorGetNextSync",
    "ParseExample",
    "ParseExampleV2",
    "DecodeRaw",
}
# These pass their input on.
READS = ("Identity", "ReadVariableOp", "StopGradient", "Snapshot", "CheckNumerics")
# The arithmetic that a graph may do on a rate, on a scale, or for an activation of its own.
FORMULAS: dict[str, Callable[..., float]] = {
    "Add": operator.add, "AddV2": operator.add, "Sub": operator.sub, "Mul": operator.mul,
    "Div": operator.truediv, "RealDiv": operator.truediv, "Inv": lambda x: 1 / x,
    "Reciprocal": lambda x: 1 / x, "Cast": float, "PlaceholderWithDefault": float,
    "Neg": operator.neg, "Abs": abs, "Relu": lambda x: max(x, 0), "Maximum": max, "Minimum": min,
}  # fmt: skip
FUSED_NORMS = {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}
SHAPE_OPS = {"Shape", "ShapeN", "Size", "Rank"}  # They see a tensor's shape, but not its values.


def node_name(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def attribute(node: tf.NodeDef, key: str) -> tf.AttrValue:
    """Empty if it is absent. Indexing `node.attr` would add the key to the op."""
    return node.attr.get(key, tf.AttrValue())


def is_training(norm: tf.NodeDef) -> bool:
    return "is_training" not in norm.attr or bool(norm.attr["is_training"].b)


def _values(constant: tf.NodeDef) -> int:
    return int(math.prod(axis.size for axis in constant.attr["value"].tensor.tensor_shape.dim))


class SavedGraph:
    def __init__(self, graph_def: tf.GraphDef, saver_scope: str, saved: Arrays) -> None:
        self.graph_def = graph_def
        self.saved = saved  # The variables' values, by the Saver's names.
        self.versions = graph_def.versions
        self.saver_scope = saver_scope  # Of the Saver that wrote the checkpoint; there may be more.
        self.nodes: dict[str, tf.NodeDef] = {node.name: node for node in graph_def.node}
        self.consumers: dict[str, list[tf.NodeDef]] = collections.defaultdict(list)
        sources: dict[str, list[str]] = {}
        for node in graph_def.node:
            # A few bytes can stand for a constant of any size.
            if node.op == "Const" and _values(node) > MAX_CONSTANT_VALUES:
                raise LenetError(f"its constant {node.name} is too large for a LeNet")
            read = list(map(node_name, self.inputs(node)))
            for name in read:
                if name not in self.nodes:
                    raise LenetError(f"its graph is damaged: {node.name} reads a missing op")
                self.consumers[name].append(node)
            loops_back = node.op == "NextIteration"
            sources[node.name] = [] if loops_back else read
        try:
            self.order = list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError:
            raise LenetError("its graph is damaged: it has a cycle") from None

        # Freezing a graph turns its variables into constants.
        self.frozen = not any(node.op in VARIABLE_OPS for node in graph_def.node)
        self.weight_ops = {"Const"} if self.frozen else VARIABLE_OPS
        self.from_weights = self.downstream(lambda node: node.op in self.weight_ops)
        self._first_inputs = self._find_first_inputs()
        self.from_random = self.downstream(lambda node: "RandomUniform" in node.op)
        self.from_input = self.downstream(self._may_be_input)

    def reindexed(self) -> "SavedGraph":
        """After its ops have been changed in place."""
        return SavedGraph(self.graph_def, self.saver_scope, self.saved)

    @staticmethod
    def inputs(node: tf.NodeDef) -> list[str]:
        """Its input tensors, each as "op:index", without the control inputs."""
        return [name if ":" in name else f"{name}:0" for name in node.input if name[:1] != "^"]

    def node(self, tensor: str) -> tf.NodeDef:
        return self.nodes[node_name(tensor)]

    def split_inputs(self, node: tf.NodeDef) -> tuple[list[str], list[str]]:
        """Those that carry the images' values, and the others."""
        inputs = self.inputs(node)
        carried = [tensor for tensor in inputs if node_name(tensor) in self.from_input]
        return carried, [tensor for tensor in inputs if tensor not in carried]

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

    def saved_as(self, variable: tf.NodeDef) -> tuple[str, str]:
        """What the Saver calls a variable, and which slice of that it is, if it is partitioned."""
        for assign in self.consumers[variable.name]:
            if assign.op in ("Assign", "AssignVariableOp"):
                tensor = self.through_identities(self.inputs(assign)[1])
                restore = self.node(tensor)
                own = restore.name.startswith(f"{self.saver_scope}/")
                if own and restore.op in ("RestoreV2", "RestoreSlice"):
                    lists = (
                        self.node(name).attr["value"].tensor.string_val
                        for name in restore.input[1:3]
                    )
                    name, part = (texts[int(tensor.partition(":")[2])].decode() for texts in lists)
                    return name, part
        return str(variable.name), ""

    def number(self, tensor: str, given: Mapping[str, float] | None = None) -> float | None:
        """The value of a scalar that follows from constants, variables, defaults and `given`."""
        if given and tensor in given:
            return given[tensor]
        node = self.node(tensor)
        if node.op in READS:
            return self.number(self.inputs(node)[0], given)
        is_variable = node.op in VARIABLE_OPS
        value = self.saved.get(self.saved_as(node)[0]) if is_variable else self.constant(node)
        if value is not None:
            return float(value.item()) if value.size == 1 and value.dtype.kind in "fiu" else None
        if node.op not in FORMULAS or (node.name in self.from_input and not given):
            return None
        numbers = [self.number(name, given) for name in self.inputs(node)]
        return None if None in numbers else float(FORMULAS[node.op](*numbers))

    @staticmethod
    def constant(node: tf.NodeDef) -> Array | None:
        if node.op != "Const":
            return None
        value: Array = tf.make_ndarray(node.attr["value"].tensor)
        return value

    def through_identities(self, tensor: str) -> str:
        while (node := self.node(tensor)).op in READS:
            tensor = self.inputs(node)[0]
        return tensor

    def stated_shape(self, tensor: str) -> list[int] | None:
        """With -1 for a size that is not stated; None if not even the number of axes is."""
        node, index = self.node(tensor), int(tensor.partition(":")[2] or 0)
        # TensorFlow 1.0 leaves a placeholder's own `shape` empty if any size in it is None.
        shapes = [attribute(node, "shape").shape]
        for key in "_output_shapes", "output_shapes":
            shapes += attribute(node, key).list.shape[index : index + 1]
        return next(([axis.size for axis in shape.dim] for shape in shapes if shape.dim), None)

    def _may_be_input(self, node: tf.NodeDef) -> bool:
        """Whether it could hold images, as keep_prob or a batch size could not."""
        if node.op not in PLACEHOLDER_OPS:
            return node.op in PIPELINE_OPS
        shape = self.stated_shape(node.name)
        return len(shape) >= 2 if shape else node.name in self._first_inputs

    def _find_first_inputs(self) -> set[str]:
        """The ops that lead to a layer's first input. That is how images with no shape are told."""
        found = {node.name for node in self.nodes.values() if node.op in ("Conv2D", "MatMul")}
        for name in reversed(self.order):
            if name in found:
                inputs = [t for t in self.inputs(self.nodes[name]) if self.node(t).op != "Const"]
                found |= set(map(node_name, inputs[:1]))
        return found
