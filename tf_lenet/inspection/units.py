"""One unit's arithmetic, written out: what it reads, its weights, and the sum of the two."""

import math
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture, ShapedLayer
from tf_lenet.descriptions.layers import Shape, pair
from tf_lenet.maths.lecun import digit_bitmaps, full_kernel

INPUT = "input-images"  # As a layer's name. No recipe's can have a hyphen.
Box = tuple[int, int, int, int]  # Top, left, bottom, right. It may reach into the padding.
Line = tuple[str, float]


class Term(NamedTuple):
    """What one of the input's maps adds."""

    source: int | None  # That map, or None for a flat input.
    inputs: Array  # [height, width] or [units]. Padding is NaN.
    weights: Array | None
    total: float


class Unit(NamedTuple):
    terms: list[Term]
    lines: list[Line]  # From the terms to the unit's value before its activation, which is last.
    source: str  # The layer that it reads.
    patch: Box | None  # Where it reads there, if that has maps.
    field: Box  # The part of the network's input that can reach it.


def kernels(architecture: Architecture, weights: Arrays) -> Arrays:
    """Each convolution's, as [height, width, input maps, filters]."""
    return {
        layer.name: full_kernel(
            weights[shaped.weights[0].name], layer.connections, shaped.input_shape[2]
        )
        for shaped in architecture.shaped_layers
        if isinstance(layer := shaped.layer, layers.Conv)
    }


def only_passes_on(layer: layers.Layer) -> bool:
    return isinstance(layer, layers.Flatten | layers.Dropout) and layer.activation == "none"


def explain(
    architecture: Architecture, weights: Arrays, outputs: Arrays, depth: int, place: Shape
) -> Unit:
    """The unit at `place` in the output of layer number `depth`.

    `outputs` are each layer's for one image, with that image itself as INPUT.
    """
    shaped, before = architecture.shaped_layers[depth], architecture.shaped_layers[:depth]
    source = next((s.layer.name for s in before[::-1] if not only_passes_on(s.layer)), INPUT)
    x = outputs[source].astype(np.float64)  # Still as maps, even after a flatten layer.
    own = [weights[weight.name].astype(np.float64) for weight in shaped.weights]
    patch: Box | None
    match layer := shaped.layer:
        case layers.Conv() | layers.MaxPool() | layers.AveragePool() | layers.Subsample():
            patch = _widened(shaped, _cell(place))
            terms, lines = _of_window(shaped, _cut(x, patch), own, place[2])
        case layers.Dense() | layers.Rbf():
            patch = (0, 0, x.shape[0], x.shape[1]) if x.ndim == 3 else None
            terms, lines = _of_all(layer, x, own, place[0])
        case _:
            if len(place) == 1:
                place = tuple(map(int, np.unravel_index(place[0], x.shape)))
            patch = _widened(shaped, _cell(place)) if x.ndim == 3 else None
            value = np.nan_to_num(_cut(x, patch)[0, 0, place[2]]) if patch else x[place]
            terms, lines = (
                [],
                _of_one(layer, float(value), [w[_map_of(shaped, x, place)] for w in own]),
            )
    height, width, _ = architecture.input_shape
    field = patch or (0, 0, height, width)
    for earlier in before[::-1] if patch else ():
        field = _widened(earlier, field)
    return Unit(terms, lines, source, patch, field)


def _of_window(
    shaped: ShapedLayer, patch: Array, own: list[Array], map: int
) -> tuple[list[Term], list[Line]]:
    """`patch` is [height, width, input maps], and `map` is the unit's own."""
    if isinstance(layer := shaped.layer, layers.Conv):
        kernel = full_kernel(own[0], layer.connections, patch.shape[2])[..., map]
        sources = layer.connections[map] if layer.connections else range(patch.shape[2])
        terms = [_products(each, patch[..., each], kernel[..., each]) for each in sources]
        return terms, _with_bias(terms, own[1:], map)
    values = patch[..., map]
    if isinstance(layer, layers.MaxPool):
        largest = float(np.nanmax(values))
        return [Term(map, values, None, largest)], [("the largest", largest)]
    mean = float(np.nanmean(values))
    if isinstance(layer, layers.AveragePool):
        return [Term(map, values, None, mean)], [("the mean", mean)]
    total, coefficient, bias = mean * values.size, own[0][map], own[1][map]
    lines = [("the sum", total), ("times the coefficient", coefficient), ("plus the bias", bias)]
    return [Term(map, values, None, total)], [*lines, ("makes", total * coefficient + bias)]


def _of_all(
    layer: layers.Dense | layers.Rbf, x: Array, own: list[Array], unit: int
) -> tuple[list[Term], list[Line]]:
    if isinstance(layer, layers.Rbf):
        drawn, bitmap = x.reshape(12, 7), digit_bitmaps()[unit].reshape(12, 7)
        distance = float(np.square(drawn - bitmap).sum())
        lines = [("the squared distance between the two", distance), ("negated", -distance)]
        return [Term(None, drawn, bitmap, -distance)], lines
    kernel = own[0][:, unit].reshape(x.shape)
    terms = (
        [_products(each, x[..., each], kernel[..., each]) for each in range(x.shape[2])]
        if x.ndim == 3
        else [_products(None, x, kernel)]
    )
    return terms, _with_bias(terms, own[1:], unit)


def _of_one(layer: layers.Layer, value: float, own: list[float]) -> list[Line]:
    """For a layer in which each unit reads a single value."""
    lines = [("its input", value)]
    match layer:
        case layers.BatchNorm():
            scale, shift, mean, variance = own
            spread = math.sqrt(variance + layer.epsilon)
            lines += [("minus the mean", mean), ("over the spread", spread)]
            value = (value - mean) / spread
        case layers.ScaleShift():
            scale, shift = own
        case layers.Rescale():
            scale, shift = layer.scale, layer.offset
        case layers.LeakyRelu():
            return [*lines, (f"times {layer.slope:g} if negative", max(value, layer.slope * value))]
        case _:
            return lines
    return [*lines, ("times", scale), ("plus", shift), ("makes", value * scale + shift)]


def _products(source: int | None, inputs: Array, weights: Array) -> Term:
    return Term(source, inputs, weights, float(np.nansum(inputs * weights)))


def _with_bias(terms: list[Term], biases: list[Array], unit: int) -> list[Line]:
    total = sum(term.total for term in terms)
    lines = [("the sum of all the products", total)]
    for bias in biases:  # It has one, or none.
        lines += [("plus the bias", bias[unit]), ("makes", total + bias[unit])]
    return lines


def _map_of(shaped: ShapedLayer, x: Array, place: Shape) -> int:
    """Which of the layer's own scales and shifts is the unit's. A flat layer has one for each."""
    return int(np.ravel_multi_index(place, x.shape)) if len(shaped.input_shape) == 1 else place[2]


def _cell(place: Shape) -> Box:
    return place[0], place[1], place[0] + 1, place[1] + 1


def _widened(shaped: ShapedLayer, box: Box) -> Box:
    """The part of a layer's input that a part of its output reads."""
    layer = shaped.layer
    if isinstance(layer, layers.Pad):
        (top, _), (left, _) = layer.margins(shaped.input_shape)
        return box[0] - top, box[1] - left, box[2] - top, box[3] - left
    if not isinstance(layer, layers.Conv | layers.Pool):
        return box
    window = np.array(pair(layer.kernel if isinstance(layer, layers.Conv) else layer.size))
    stride = np.array(pair(layer.stride) if isinstance(layer, layers.Conv) else layer.step)
    # "Same" padding is what the last window lacks, with the smaller half before the map.
    lacking = (np.array(shaped.output_shape[:2]) - 1) * stride + window - shaped.input_shape[:2]
    margin = lacking.clip(0) // 2
    top, left = (box[:2] * stride - margin).tolist()
    bottom, right = ((np.array(box[2:]) - 1) * stride - margin + window).tolist()
    return top, left, bottom, right


def _cut(maps: Array, box: Box) -> Array:
    """With NaN wherever the box is off the maps."""
    rows, columns = np.arange(box[0], box[2])[:, None], np.arange(box[1], box[3])
    height, width, _ = maps.shape
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return np.where(inside[..., None], maps[rows % height, columns % width], np.nan)
