"""Chooses among the networks in one graph, as when a notebook cell was run twice."""

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.chains import ChainFinder
from tf_lenet.importers.graphs.running import OriginalNetwork
from tf_lenet.importers.graphs.saved_graph import VARIABLE_OPS, SavedGraph
from tf_lenet.options import option


def choose_network(graph: SavedGraph, variables: Arrays, copy: int | None) -> OriginalNetwork:
    finder = ChainFinder(graph)
    # Scripts also build one network twice on the same variables, to train it and to test it.
    copies: dict[frozenset[str], list[str]] = {}
    for node in finder.last_layers():
        own = frozenset(n for n in graph.upstream(node) if graph.nodes[n].op in VARIABLE_OPS)
        copies.setdefault(own, []).append(node.name)
    if not copies:
        raise LenetError("its graph has no convolution or dense layer that reads images")

    candidates = list(copies)
    if copy is not None:
        if not 1 <= copy <= len(copies):
            raise LenetError(
                f"it holds {len(copies)} network(s), so {option('copy', copy)} names none"
            )
        candidates = [candidates[copy - 1]]
    elif len(copies) > 1:
        evidence = [_trained(graph, own, variables) for own in copies]
        candidates = [own for own, e in zip(copies, evidence, strict=True) if e == max(evidence)]
    if len(candidates) > 1:
        choices = "; ".join(
            f"{option('copy', number)} ends in {ends[0]}"
            for number, ends in enumerate(copies.values(), 1)
        )
        raise LenetError(
            f"its graph holds {len(copies)} networks, and it cannot be told which was trained."
            f" Choose one: {choices}"
        )

    *others, first = reversed(copies[candidates[0]])
    for name in others:  # The one for testing comes later, and has fewer training-only ops.
        try:
            return OriginalNetwork(graph, finder.chain(graph.nodes[name]), variables)
        except LenetError:
            continue
    return OriginalNetwork(graph, finder.chain(graph.nodes[first]), variables)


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
            not np.array_equal(np.broadcast_to(start, value.shape), value)
            for name in names
            if (start := _constant_start(graph, name)) is not None
            and (value := variables.get(graph.saved_name(graph.nodes[name]))) is not None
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
