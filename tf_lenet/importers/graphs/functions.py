"""Writes out the functions that a graph calls, so that all of its ops lie in one flat list.

TensorFlow 2 puts a whole model in a function, and the branches of a tf.cond in two more.
"""

from typing import Any

import tensorflow.compat.v1 as tf

from tf_lenet.errors import LenetError

MAX_NODES = 200_000
MAX_DEPTH = 30
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
CONDS = ("If", "StatelessIf")
# An input pipeline's functions are written out beside it, for pipelines.py to read.
DATASET_ELEMENT = "tf_lenet.DatasetElement"  # Stands for a map function's argument.


def inline_functions(graph_def: tf.GraphDef) -> tf.GraphDef:
    inliner = _Inliner(graph_def)
    for node in graph_def.node:
        inliner.emit(node, depth=0)
    for node in inliner.flat.node:
        node.input[:] = [inliner.resolve(name) for name in node.input if not name.startswith("^")]
    return inliner.flat


def result_name(node: str, index: int) -> str:
    """The op that gives a result of the function of an input pipeline's `node`."""
    return f"{node}/result_{index}"


class _Inliner:
    def __init__(self, graph_def: tf.GraphDef) -> None:
        self.flat = tf.GraphDef(versions=graph_def.versions)
        self._library = {
            function.signature.name: function for function in graph_def.library.function
        }
        self._results: dict[str, str] = {}  # For each output of a call, the tensor that gives it.
        self._registry = tf.Graph()

    def resolve(self, tensor: str) -> str:
        tensor = tensor if ":" in tensor else f"{tensor}:0"
        for _ in range(len(self._results)):  # A call may only pass on another's result.
            if tensor not in self._results:
                break
            tensor = self._results[tensor]
        return tensor

    def emit(self, node: tf.NodeDef, depth: int) -> None:
        if len(self.flat.node) >= MAX_NODES or depth > MAX_DEPTH:
            raise LenetError(f"its graph has more than the limit of {MAX_NODES:,} ops")
        inputs = [name for name in node.input if not name.startswith("^")]

        def call(key: str, arguments: list[str], scope: str = node.name) -> list[str]:
            return self._expand(node.attr[key].func.name, scope, arguments, depth)

        if node.op in CALLS:
            results = call("f", inputs)
        elif node.op in self._library:
            results = self._expand(node.op, node.name, inputs, depth)
        elif node.op in CONDS:  # As in TensorFlow 1, a Merge then takes whichever branch ran.
            branches = [
                call(k, inputs[1:], f"{node.name}/{k}") for k in ("else_branch", "then_branch")
            ]
            results = [f"{node.name}/Merge_{index}:0" for index in range(len(branches[0]))]
            for result, *pair in zip(results, *branches, strict=True):
                self.flat.node.add(name=result[:-2], op="Merge", input=pair)
        else:
            self.flat.node.append(node)
            if node.op == "OneShotIterator":
                self._name_results(node.name, call("dataset_factory", []))
            elif "Map" in node.op and "Dataset" in node.op and "f" in node.attr:
                count = len(self._library[node.attr["f"].func.name].signature.input_arg)
                elements = [f"{node.name}/element_{index}" for index in range(count)]
                for name in elements:
                    self.flat.node.add(name=name, op=DATASET_ELEMENT, input=inputs[:1])
                self._name_results(node.name, call("f", elements))
            return
        self._results |= {f"{node.name}:{index}": name for index, name in enumerate(results)}

    def _name_results(self, node: str, results: list[str]) -> None:
        for index, result in enumerate(results):
            self.flat.node.add(name=result_name(node, index), op="Identity", input=[result])

    def _expand(self, name: str, scope: str, arguments: list[str], depth: int) -> list[str]:
        """Emits a function's ops under `scope`, and returns its results."""
        function = self._library[name]
        names = [argument.name for argument in function.signature.input_arg]
        given = {n: t if ":" in t else f"{t}:0" for n, t in zip(names, arguments, strict=True)}
        nodes = {node.name: node for node in function.node_def}

        def outside(tensor: str) -> str:
            # In a function, a tensor is an argument, or is written op:output's name:index.
            if tensor in given:
                return given[tensor]
            op, output, index = tensor.split(":")
            return f"{scope}/{op}:{self._offset(nodes[op], output) + int(index)}"

        for node in function.node_def:
            inputs = [outside(tensor) for tensor in node.input if not tensor.startswith("^")]
            copy = tf.NodeDef(name=f"{scope}/{node.name}", op=node.op, input=inputs, attr=node.attr)
            self.emit(copy, depth + 1)
        return [outside(function.ret[result.name]) for result in function.signature.output_arg]

    def _offset(self, node: tf.NodeDef, output: str) -> int:
        """How many tensors an op gives before those of the output of this name."""
        offset = 0
        for declared in self._outputs_of(node.op):
            if declared.name == output:
                break
            if declared.number_attr:
                offset += node.attr.get(declared.number_attr, tf.AttrValue()).i
            elif declared.type_list_attr:
                offset += len(node.attr.get(declared.type_list_attr, tf.AttrValue()).list.type)
            else:
                offset += 1
        return offset

    def _outputs_of(self, op: str) -> list[Any]:
        if op in self._library:
            return list(self._library[op].signature.output_arg)
        try:
            return list(self._registry.op_def_for_type(op).output_arg)
        except tf.errors.NotFoundError:  # It will be refused by name, if the network needs it.
            return []
