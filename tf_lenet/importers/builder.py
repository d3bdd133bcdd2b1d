"""Collects the layers and weights of somebody else's model, as a reader meets them."""

import collections
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Layer, Part, Shape
from tf_lenet.errors import LenetError

MIN_EPSILON = 2e-5  # The least that our batch norm takes.
# Layers are named by these and a count: conv1, pool1, conv2, ...
STEMS = {"dense": "fc", "max_pool": "pool", "average_pool": "pool", "batch_norm": "norm"}

Parts = Mapping[Part, tuple[Array, str]]  # Each weight's values, and its original name or "".


class NetworkBuilder:
    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.weights: Arrays = {}
        self.origins: dict[str, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    @property
    def last(self) -> Layer | None:
        return self.layers[-1] if self.layers else None

    def add(self, kind: str, origin: str, parts: Parts | None = None, **settings: Any) -> str:
        """Adds a layer of a recipe's `type`, with its keys. Returns the name that it was given."""
        self._counts[stem := STEMS.get(kind, kind)] += 1
        name = f"{stem}{self._counts[stem]}"
        try:
            self.layers.append(msgspec.convert({"name": name, "type": kind, **settings}, Layer))
        except msgspec.ValidationError as error:
            raise LenetError(f"its layer {origin} has a setting that we lack ({error})") from None
        self.origins[name] = origin
        self.set_weights(parts or {})
        return name

    def set_weights(self, parts: Parts) -> None:
        """Of the last layer."""
        for part, (array, origin) in parts.items():
            name = self.layers[-1].weight_name(part)
            self.weights[name] = np.asarray(array, np.float32)
            if origin:
                self.origins[name] = origin

    def add_batch_norm(self, origin: str, parts: Parts, epsilon: float, **settings: Any) -> None:
        # Batch norm uses only variance + epsilon. So if epsilon has to be raised to our minimum,
        # lowering the variance by as much keeps the result the same.
        variance, name = parts["variance"]
        parts = {**parts, "variance": (variance - max(MIN_EPSILON - epsilon, 0), name)}
        self.add("batch_norm", origin, parts, epsilon=max(epsilon, MIN_EPSILON), **settings)

    def activate(self, activation: layers.ActivationName, origin: str) -> None:
        if self.last and self.last.activation == "none":
            self.layers[-1] = replace(self.last, activation=activation)
            self.origins[f"{self.last.name}/activation"] = origin
        elif activation != "none":
            self.add("activation", origin, activation=activation)

    def flatten(self, origin: str = "") -> None:
        if not any(isinstance(layer, layers.Flatten) for layer in self.layers):
            self.layers.append(layers.Flatten(name="flatten"))
            self.origins |= {"flatten": origin} if origin else {}

    def architecture(self, input_shape: Shape, classes: int) -> Architecture:
        if classes < 2:
            raise LenetError(
                "it has a single output, and we read only models with one for each class"
            )
        self.flatten()
        return Architecture.build(self.layers, input_shape, classes)


def image_shape_for(size: int) -> Shape:
    """The images of a network that has no convolution, and so takes them flat."""
    for channels in 1, 3:
        if (side := round((size / channels) ** 0.5)) ** 2 * channels == size:
            return side, side, channels
    return 1, size, 1
