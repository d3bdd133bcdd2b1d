"""Chooses among the networks in one graph, as when a notebook cell was run twice."""

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.layers import Shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.chains import ChainFinder
from tf_lenet.importers.graphs.running import RunnableChain
from tf_lenet.importers.graphs.saved_graph import VARIABLE_OPS, SavedGraph, attribute
from tf_lenet.options import option


def choose_network(
    graph: SavedGraph, variables: Arrays, copy: int | None, likely: Shape
) -> tuple[RunnableChain, list[str]]:
    """Returns the chosen network, and a note for the user if that was a choice."""
    finder = ChainFinder(graph)
    # Scripts also build one network twice on the same variables, to train it and to test it.
    copies: dict[frozenset[str], list[str]] = {}
    for node in finder.last_layers():
        copies.setdefault(_weights_of(graph, node), []).append(node.name)
    if not copies:
        raise LenetError(finder.why_no_layers())

    candidates = list(copies)
    if copy is not None:
        if not 1 <= copy <= len(copies):
            raise LenetError(
                f"it holds {len(copies)} network(s), so {option('copy', copy)} names none"
            )
        candidates = [candidates[copy - 1]]
    elif len(copies) > 1:
        values = {own: _saved_values(graph, own, variables) for own in copies}
        evidence = [(values[own] is not None, _trained(graph, own, variables)) for own in copies]
        candidates = [own for own, e in zip(copies, evidence, strict=True) if e == max(evidence)]
        if all(values[own] == values[candidates[0]] for own in candidates):
            candidates = candidates[:1]
    if len(candidates) > 1:
        choices = "; ".join(
            f"{option('copy', number)} ends in {ends[0]}"
            for number, ends in enumerate(copies.values(), 1)
        )
        raise LenetError(
            f"its graph holds {len(copies)} networks with other weights or outputs, and it cannot"
            f" be told which was trained. Choose one: {choices}"
        )

    readable, refusals = [], []
    for name in copies[candidates[0]]:
        try:
            readable.append(
                RunnableChain(graph, finder.chain(graph.nodes[name]), variables, likely)
            )
        except LenetError as error:
            refusals.append(error)
    if not readable:
        raise refusals[0]
    # The one for training has the dropout. Else the last, for testing, has the fewest other ops.
    chosen = max(reversed(readable), key=lambda r: sum(link.op == "Dropout" for link in r.chain))
    others = [
        f"{option('copy', number)} ends in {ends[0]}"
        + ", and uses moving averages of the weights"
        * any("MovingAverage" in n for n in own - candidates[0])
        for number, (own, ends) in enumerate(copies.items(), 1)
        if own != candidates[0] and copy is None
    ]
    return chosen, [f"Its graph holds other networks too: {'; '.join(others)}."] * bool(others)


def _weights_of(graph: SavedGraph, last_layer: tf.NodeDef) -> frozenset[str]:
    nodes = [graph.nodes[name] for name in graph.upstream(last_layer)]
    if graph.frozen:  # Among its constants, only the kernels are sure to be weights.
        nodes = [n for n in nodes if len(attribute(n, "value").tensor.tensor_shape.dim) > 1]
    return frozenset(node.name for node in nodes if node.op in graph.weight_ops)


def _saved_values(graph: SavedGraph, own: frozenset[str], variables: Arrays) -> list[bytes] | None:
    """What tells two copies apart. None if the checkpoint lacks one of its variables."""
    nodes = [graph.nodes[name] for name in own]
    values = [
        graph.constant(n) if graph.frozen else variables.get(graph.saved_as(n)[0]) for n in nodes
    ]
    found = sorted(value.tobytes() for value in values if value is not None)
    return found if len(found) == len(own) else None


def _trained(graph: SavedGraph, own: frozenset[str], variables: Arrays) -> bool:
    """Whether a copy's variables show signs of training.

    The surest sign is an optimiser's slot that has left its constant starting value. If there is no
    slot to go by, a bias serves. Failing that, we look for an op that updates the variables.
    """
    slots = {  # An optimiser's, such as Variable/Adam or Variable/Momentum.
        name
        for name, node in graph.nodes.items()
        if node.op in VARIABLE_OPS and name.rpartition("/")[0] in own
    }
    for names in slots, own:
        moved = [
            not np.array_equal(np.resize(start, value.shape), value)
            for name in names
            if (start := _constant_start(graph, name)) is not None
            and (value := variables.get(graph.saved_as(graph.nodes[name])[0])) is not None
        ]
        if moved:
            return any(moved)
    return any("Apply" in user.op for name in own for user in graph.consumers[name])


def _constant_start(graph: SavedGraph, variable: str) -> Array | None:
    """A variable's initial value, or None if that is random. Slots and most biases have one."""
    assigns = [user for user in graph.consumers[variable] if user.op.startswith("Assign")]
    if not assigns:
        return None
    start = graph.node(assigns[0].input[1])
    return graph.constant(graph.node(start.input[1]) if start.op == "Fill" else start)
