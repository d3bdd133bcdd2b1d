"""Rewrites a graph that was saved for training as it would be built for inference."""

import tensorflow.compat.v1 as tf

from tf_lenet.importers.graphs.dropout import dropout_ending_in
from tf_lenet.importers.graphs.saved_graph import (
    FUSED_NORMS,
    PIPELINE_OPS,
    PLACEHOLDER_OPS,
    VARIABLE_OPS,
    SavedGraph,
    is_training,
)

# What may stand between a batch's statistic and the assignment to its moving average.
UPDATE_OPS = {"Identity", "Squeeze", "Reshape", "Cast", "Mul", "Sub", "Add", "AddV2"}
MAX_UPDATE_OPS = 8


def settle_conds(graph: SavedGraph) -> SavedGraph:
    """Replaces each tf.cond on the training flag by one of its branches.

    In a TensorFlow 1 graph, a tf.cond is a Switch op on each way in and a Merge op on each way out.
    Its flag may mean "training" or "testing", so the branches are told apart by what they do. Any
    other Merge stays, and chains.py refuses it if the network needs it.
    """
    for node in graph.nodes.values():
        node.input[:] = [_before_switches(graph, tensor) for tensor in graph.inputs(node)]
    graph = graph.reindexed()
    for node in (graph.nodes[name] for name in graph.order):
        if node.op == "Merge" and len(node.input) == 2 and (kept := _branch_to_keep(graph, node)):
            _pass_on(node, kept)
    return graph.reindexed()


def use_moving_statistics(graph: SavedGraph) -> tuple[SavedGraph, set[str]]:
    """For batch norm that is fixed in training mode, as in an Estimator's training graph.

    Its moving statistics are found by the ops that update them. Also returns the ops that changed.
    """
    changed = set()
    for node in graph.nodes.values():
        if node.op in FUSED_NORMS and is_training(node):
            mean, variance = (_moving_average(graph, f"{node.name}:{index}") for index in (1, 2))
            if mean and variance:
                node.input[3:] = [mean, variance]
                node.attr["is_training"].b = False
                changed.add(node.name)
        elif _is_statistic(graph, node) and (moving := _moving_average(graph, f"{node.name}:0")):
            _pass_on(node, moving)
            changed.add(node.name)
    return graph.reindexed(), changed


def momentum_of(graph: SavedGraph, moving_mean: str) -> float | None:
    """Its update is moving -= (moving - batch's) * (1 - momentum), if the graph still has that."""
    variable = graph.node(graph.through_identities(moving_mean))
    for update in graph.consumers[variable.name]:
        if update.op.startswith("AssignSub") and (step := graph.node(update.input[1])).op == "Mul":
            shares = [share for tensor in graph.inputs(step) if (share := graph.number(tensor))]
            if shares and 0 < shares[0] <= 1:
                return round(1 - shares[0], 6)
    return None


def _branch_to_keep(graph: SavedGraph, merge: tf.NodeDef) -> str | None:
    branches = graph.inputs(merge)
    ends = [graph.through_identities(tensor) for tensor in branches]
    if ends[0] == ends[1]:  # They differ only in the updates that one of them runs on the way.
        return branches[0]
    for branch, end in zip(branches, ends, strict=True):
        if dropout_ending_in(graph, graph.node(end)):  # Kept for its rate. It is off in the proof.
            return branch
    if all(numbers := [graph.number(end) for end in ends]) and 1 in numbers:
        return branches[1 - numbers.index(1)]  # It chooses between a keep_prob and 1.
    first, second = (graph.upstream(graph.node(t)) | {graph.node(t).name} for t in branches)
    for branch, end, other in zip(branches, ends, (second - first, first - second), strict=True):
        # The other branch takes a batch from the training queue, or distorts images in a loop.
        piped = any(graph.nodes[name].op in PIPELINE_OPS | {"Exit"} for name in other)
        if piped and graph.node(end).op in PLACEHOLDER_OPS:
            return branch
    trains = [
        any(_only_for_training(graph, graph.nodes[name]) for name in own)
        for own in (first - second, second - first)
    ]
    return branches[trains.index(False)] if sum(trains) == 1 else None


def _only_for_training(graph: SavedGraph, node: tf.NodeDef) -> bool:
    """Whether it takes a batch's statistics, or is random."""
    if node.op in FUSED_NORMS:
        return is_training(node)
    return "Random" in node.op or (node.op in ("Mean", "Sum") and node.name in graph.from_input)


def _is_statistic(graph: SavedGraph, node: tf.NodeDef) -> bool:
    """Whether it ends tf.nn.moments, which is a Mean and, unless it keeps its axes, a Squeeze."""
    if node.name not in graph.from_input:
        return False
    if node.op == "Squeeze":
        return bool(graph.node(node.input[0]).op == "Mean")
    return node.op == "Mean" and all(user.op != "Squeeze" for user in graph.consumers[node.name])


def _moving_average(graph: SavedGraph, statistic: str) -> str | None:
    """The variable that `statistic` is averaged into."""
    users = [n for n in graph.consumers[graph.node(statistic).name] if statistic in graph.inputs(n)]
    for _ in range(MAX_UPDATE_OPS):
        for user in users:
            if user.op.startswith("Assign"):
                variable = graph.node(graph.through_identities(graph.inputs(user)[0]))
                # With zero_debias, this one is only a step on the way to the real average.
                if variable.op in VARIABLE_OPS and not variable.name.endswith("/biased"):
                    return f"{variable.name}:0"
        users = [after for n in users if n.op in UPDATE_OPS for after in graph.consumers[n.name]]
    return None


def _pass_on(node: tf.NodeDef, tensor: str) -> None:
    dtype = node.attr["T"].type or tf.float32.as_datatype_enum
    node.attr.clear()
    node.op, node.input[:], node.attr["T"].type = "Identity", [tensor], dtype


def _before_switches(graph: SavedGraph, tensor: str) -> str:
    while (node := graph.node(tensor)).op in ("Switch", "RefSwitch"):
        tensor = graph.inputs(node)[0]
    return tensor
