"""Lines two networks up by what their steps compute, and finds where and why they part."""

import math
from typing import NamedTuple

from tf_lenet.arrays import Array
from tf_lenet.parity.engines import FORWARD_TOLERANCE
from tf_lenet.parity.repairs import repairs
from tf_lenet.parity.steps import Step, gaps, outputs


class Meeting(NamedTuple):
    """After so many steps of each, the two networks hold the same values."""

    original: int
    port: int
    gap: float


class Difference(NamedTuple):
    layer: str  # By its name in the port.
    cause: str | None  # None if no change that we know of makes the layer agree.
    detail: str | None
    only: bool  # Whether the logits agree once it is undone.


def meetings(ours: list[Array], theirs: list[Array]) -> list[Meeting]:
    """Given each step's output. Between two meetings, a correct port may go its own way."""
    found = []
    for port, values in enumerate(theirs):
        for original in reversed(range(len(ours))):
            gap = float(gaps(ours[original], values).max())
            # Layers that give nothing but zeros agree by accident.
            if gap <= FORWARD_TOLERANCE and values.any():
                found.append(Meeting(original, port, gap))
                break
    return found


def first_difference(
    original: list[Step], port: list[Step], ours: list[Array], theirs: list[Array]
) -> Difference:
    """Tries each repair just after the last meeting, and blames the one that helps the most."""
    inputs = ours[0]
    last = meetings(ours, theirs)[-1]
    maps = next(values.shape[1:] for values in reversed(theirs) if values.ndim == 4)

    best = Difference(port[min(last.port, len(port) - 1)].name, None, None, False)
    furthest: float = last.original
    for repair in repairs(original[last.original :], port, last.port, maps):
        reached = meetings(ours, outputs(repair.steps, inputs))[-1]
        whole = reached[:2] == (len(original), len(repair.steps))
        if (reach := math.inf if whole else reached.original) > furthest:
            best, furthest = Difference(repair.layer, repair.cause, repair.detail, whole), reach
        if whole:
            break

    classes, port_classes = ours[-1].shape[1], theirs[-1].shape[1]
    is_last = best.layer == next((step.name for step in reversed(port) if step.weights), None)
    if is_last and classes != port_classes:
        detail = f"it has {port_classes} outputs, where the original has {classes}"
        return best._replace(cause="number of classes", detail=detail)
    return best
