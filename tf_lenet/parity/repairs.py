"""The mistakes that people make in a port, each as a change that would undo it."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from tf_lenet.arrays import Array
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.layers import Shape, pair, show_shape
from tf_lenet.importers.builder import MIN_EPSILON
from tf_lenet.parity.steps import Step

# Layers of one family do the same job, so one in the port is compared with one in the original.
FAMILIES = {
    "conv": "kernel", "dense": "kernel", "max_pool": "pooling", "average_pool": "pooling",
    "subsample": "pooling", "leaky_relu": "activation", "pad": "padding",
    "rescale": "pixel scaling",
}  # fmt: skip
# What it is called when each setting differs.
CAUSES = {"type": "pooling kind", "size": "pooling size", "stride": "stride", "padding": "padding"}
# Height for width, inputs for filters, and the orders of PyTorch and of column-major arrays.
KERNEL_ORDERS: list[Shape] = [(1, 0), (1, 0, 2, 3), (0, 1, 3, 2), (3, 2, 0, 1), (3, 2, 1, 0)]

Place = tuple[int, str]  # How many layers with kernels lead up to a step, and its family.


class Repair(NamedTuple):
    layer: str  # The port's name for the layer at fault.
    cause: str
    detail: str  # What the port does there.
    steps: list[Step]  # The port, without that mistake.


def repairs(original: list[Step], port: list[Step], start: int, maps: Shape) -> Iterator[Repair]:
    """What may be wrong between `port[start]` and the second kernel after it, the simplest first.

    `original` begins where the two last agree. `maps` is the shape that the port flattens.
    """
    ours, theirs = _places(original, 0), _places(port, start)
    for place in dict.fromkeys([*theirs, *ours]):
        wanted, found = [original[i] for i in ours.get(place, [])], theirs.get(place, [])
        if len(wanted) == len(found) == 1:
            at = found[0]
            for cause, detail, step in _changes(wanted[0], port[at], maps):
                yield Repair(port[at].name, cause, detail, [*port[:at], step, *port[at + 1 :]])
                # A layer of zeros may stand in for a convolution's own padding.
                if cause == "padding" and at and isinstance(port[at - 1].layer, layers.Pad):
                    steps = [*port[: at - 1], step, *port[at + 1 :]]
                    yield Repair(port[at - 1].name, cause, "it adds other margins", steps)
        elif place[1] != "kernel":
            earlier = itertools.takewhile(place.__ne__, ours)
            gap = max((theirs[p][-1] + 1 for p in earlier if p in theirs), default=start)
            yield _exchange(place[1], wanted, port, found, gap)

    shared = [place for place in ours if place in theirs]
    now = sorted(index for place in shared for index in theirs[place])
    moves = dict(zip(now, (index for place in shared for index in theirs[place]), strict=True))
    if moved := [index for index in now if moves[index] != index]:
        first, second = port[moved[0]], port[moves[moved[0]]]
        yield Repair(
            first.name,
            "order of layers",
            f"it has {_show([first])} before {_show([second])}, where the original has it after",
            [port[moves.get(index, index)] for index in range(len(port))],
        )


def _places(steps: list[Step], start: int) -> dict[Place, list[int]]:
    places: dict[Place, list[int]] = {}
    kernels = 0
    for index, step in enumerate(steps[start:], start):
        kernels += _family(step) == "kernel"
        if kernels < 2 and _family(step) != "flatten":
            places.setdefault((kernels, _family(step)), []).append(index)
    return places


def _family(step: Step) -> str:
    return FAMILIES.get(step.layer.type, step.layer.type)


def _exchange(
    family: str, wanted: list[Step], port: list[Step], found: list[int], gap: int
) -> Repair:
    """Puts the original's steps for those `found` in the port or, if there are none, at `gap`."""
    at = found[0] if found else gap
    blamed = found[-1] if found else min(at, len(port) - 1)
    if family == "activation" and not found:  # Then it is missing from the layer before.
        blamed = max((index for index in range(at) if _family(port[index]) != "flatten"), default=0)
    other = "extra layer" if found else "missing layer"
    rest = [step for index, step in enumerate(port[at:], at) if index not in found]
    return Repair(
        port[blamed].name,
        family if family in ("activation", "padding", "pixel scaling") else other,
        _contrast(_show([port[index] for index in found]), _show(wanted)),
        [*port[:at], *wanted, *rest],
    )


def _changes(ours: Step, theirs: Step, maps: Shape) -> Iterator[tuple[str, str, Step]]:
    """Each way to make the port's step more like the original's: a cause, a detail, the result."""
    if not theirs.weights and _family(theirs) != "pooling":
        if _show([ours]) != _show([theirs]):
            yield _family(theirs), _contrast(_show([theirs]), _show([ours])), ours
        return

    settled = theirs  # With all of the original's settings.
    for change in _settings(ours, theirs):
        yield change
        settled = change[2]
    if isinstance(ours.layer, layers.BatchNorm) and isinstance(theirs.layer, layers.BatchNorm):
        # Reading a model raises a very small epsilon, and lowers the variance to make up for it.
        least = ours.weights[3].argmin()
        lowered = float(theirs.weights[3][least] - ours.weights[3][least])
        lowered = lowered if abs(lowered) <= MIN_EPSILON else 0
        wanted = ours.layer.epsilon - lowered
        if wanted != theirs.layer.epsilon:
            has, had = theirs.layer.epsilon + min(lowered, 0), ours.layer.epsilon - max(lowered, 0)
            step = theirs._replace(layer=replace(theirs.layer, epsilon=wanted))
            yield "epsilon", _contrast(f"epsilon {has:.2g}", f"{had:.2g}"), step

    for step in [theirs] if settled is theirs else [theirs, settled]:
        if _family(step) == "kernel":
            for cause, detail, kernel in _rearranged(step.weights[0], maps):
                yield cause, detail, step._replace(weights=(kernel, *step.weights[1:]))
        yield from _other_weights(ours, step)


def _settings(ours: Step, theirs: Step) -> Iterator[tuple[str, str, Step]]:
    """Takes over each setting that differs, then each two of them, and at last all."""
    wanted, found = _settings_of(ours), _settings_of(theirs)
    keys = [key for key in found if wanted.get(key, found[key]) != found[key]]
    for count in range(len(keys)):
        for chosen in itertools.combinations(keys, count + 1):
            kind = ours if "type" in chosen else theirs
            values = {key: getattr(ours.layer, key) for key in chosen if key != "type"}
            layer = type(kind.layer)(**asdict(theirs.layer) | values)
            has, had = (" and ".join(side[key] for key in chosen) for side in (found, wanted))
            yield CAUSES[chosen[0]], _contrast(has, had), Step(theirs.name, layer, kind.weights)


def _settings_of(step: Step) -> dict[str, str]:
    layer, settings = step.layer, {}
    if isinstance(layer, layers.Pool):
        settings = {"type": layer.type, "size": f"size {show_shape(pair(layer.size))}"}
    if isinstance(layer, layers.Pool | layers.Conv):
        settings["stride"] = f"stride {show_shape(pair(layer.stride or 1))}"
        settings["padding"] = f'padding "{layer.padding}"'
    return settings


def _rearranged(kernel: Array, maps: Shape) -> Iterator[tuple[str, str, Array]]:
    if kernel.ndim == 4:
        yield "flipped kernel", "its kernel is turned by half a circle", kernel[::-1, ::-1]
    if kernel.ndim == 2 and len(kernel) == np.prod(maps):
        orders = [(*order, 3) for order in itertools.permutations(range(3))]
        detail = f"it reads the flattened {show_shape(maps)} maps in another order"
        for other in _reordered(kernel.reshape(*maps, -1), orders):
            yield "flatten order", detail, other.reshape(kernel.shape)
    for other in _reordered(kernel, [o for o in KERNEL_ORDERS if len(o) == kernel.ndim]):
        yield "transposed kernel", "its kernel has its axes in another order", other


def _reordered(array: Array, orders: Sequence[Shape]) -> list[Array]:
    """Undoes a transposition that was left out, and one that was not called for."""
    found: dict[bytes, Array] = {}
    for order in orders:
        moved = array.transpose(order)
        back = array.reshape(moved.shape).transpose(np.argsort(order))
        found |= {other.tobytes(): other for other in (back, moved.reshape(array.shape))}
    return [other for other in found.values() if not np.array_equal(other, array)]


def _other_weights(ours: Step, theirs: Step) -> Iterator[tuple[str, str, Step]]:
    sizes = [[array.size for array in step.weights] for step in (ours, theirs)]
    if sizes[0] == sizes[1]:
        # Reshaping turns a convolution over the whole map into a dense layer, and back.
        pairs = [(a.reshape(b.shape), b) for a, b in zip(ours.weights, theirs.weights, strict=True)]
        parts = ("kernel", "bias") if _family(ours) in ("kernel", "pooling") else layers.NORM_PARTS
        others = [part for part, p in zip(parts, pairs, strict=False) if not np.array_equal(*p)]
        if others:
            detail = f"it has other values in its {' and '.join(others)}"
            yield "weights", detail, theirs._replace(weights=tuple(a for a, _ in pairs))
    elif _family(ours) == "kernel":
        cause = "bias" if sizes[0][0] == sizes[1][0] else "layer size"
        yield cause, _contrast(_show([theirs]), _show([ours])), ours


def _contrast(found: str, wanted: str) -> str:
    return f"it has {found}, where the original has {wanted}"


def _show(steps: list[Step]) -> str:
    def one(layer: layers.Layer, weights: tuple[Array, ...]) -> str:
        match layer:
            case layers.Activation():
                return layer.activation
            case layers.LeakyRelu():
                return f"leaky_relu of slope {layer.slope:g}"
            case layers.Rescale():
                return f"{layer.scale:g} * x + {layer.offset:g}"
            case layers.Pad():
                return f"zeros out to {show_shape(pair(layer.size))}"
            case layers.Conv() | layers.Dense():
                return f"a {show_shape(weights[0].shape)} kernel{' and no bias' * (not layer.bias)}"
        return layer.type

    return " and then ".join(one(step.layer, step.weights) for step in steps) or "none"
