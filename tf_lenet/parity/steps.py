"""A network as a chain of the smallest steps, so that it does not matter how it was split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture, ShapedLayer
from tf_lenet.descriptions.layers import Activation, Dropout, Layer, Pool, ScaleShift, Shape
from tf_lenet.devices import Device
from tf_lenet.engine.interface import Engine
from tf_lenet.engine_choice import make_engine
from tf_lenet.errors import LenetError


class Step(NamedTuple):
    name: str  # What the model's author calls the layer that this is part of.
    layer: Layer  # It ends in no activation, unless that is all it is.
    weights: tuple[Array, ...] = ()


def as_steps(architecture: Architecture, weights: Arrays, origins: dict[str, str]) -> list[Step]:
    steps = []
    for shaped in architecture.shaped_layers:
        layer = shaped.layer
        name = origins.get(layer.name) or layer.name
        if not isinstance(layer, Activation | Dropout):
            bare = replace(layer, activation="none")
            if isinstance(bare, Pool):
                bare = replace(bare, stride=bare.step)
            steps.append(Step(name, bare, tuple(weights[w.name] for w in shaped.weights)))
        if layer.activation != "none":
            own_name = origins.get(f"{layer.name}/activation") or name
            steps.append(Step(own_name, Activation(name=layer.name, activation=layer.activation)))
    return steps


def engine_for(steps: Sequence[Step], shape: Shape, device: Device = "cpu") -> Engine:
    """Runs as many of the steps as fit one another: one that was changed may not fit the next."""
    shaped_layers: list[ShapedLayer] = []
    weights: Arrays = {}
    for index, step in enumerate(steps):
        layer = replace(step.layer, name=f"step{index}")
        try:
            output_shape, own = layer.output_shape(shape), tuple(layer.weights(shape))
        except LenetError:
            break
        if [weight.shape for weight in own] != [array.shape for array in step.weights]:
            break
        shaped_layers.append(ShapedLayer(layer, shape, output_shape, own))
        weights |= {weight.name: array for weight, array in zip(own, step.weights, strict=True)}
        shape = output_shape
    return make_engine("v1", Architecture(tuple(shaped_layers)), weights, device)


def outputs(steps: Sequence[Step], inputs: Array) -> list[Array]:
    """The inputs, and then each step's output."""
    # This passes the inputs on. It has weights because an engine needs some, whatever else fits.
    ones = np.ones(inputs.shape[-1], np.float32)
    unchanged = Step("", ScaleShift(name="input"), (ones, 0 * ones))
    found = engine_for([unchanged, *steps], inputs.shape[1:]).activations(inputs)
    return [found[f"step{index}"] for index in range(len(found))]


def gaps(ours: Array, theirs: Array) -> Array:
    """Each example's largest difference, as a share of its largest value. Flattening makes none."""
    ours, theirs = ours.reshape(len(ours), -1), theirs.reshape(len(theirs), -1)
    if ours.shape != theirs.shape:
        return np.full(len(ours), np.inf)
    largest = np.abs(ours).max(axis=1)
    # An example whose values are all small has cancelled out, and is left with the rounding.
    sizes = np.maximum(largest, np.clip(largest.max(), 1e-30, 1))
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(ours - theirs).max(axis=1) / sizes, nan=np.inf, posinf=np.inf)
