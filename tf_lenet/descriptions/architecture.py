"""A chain of layers fitted to an input, with every shape worked out and checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from tf_lenet.descriptions.layers import Dense, Layer, Shape, Weight, show_shape
from tf_lenet.errors import LenetError

MAX_LAYERS = 200
MAX_PARAMETERS = 50_000_000
MAX_ACTIVATIONS = 500_000_000  # In one batch: 2 GB of floats, and as much again for gradients.


@dataclass(frozen=True)
class ShapedLayer:
    """A layer as it stands in one network, with the shapes of its input, output and weights."""

    layer: Layer
    input_shape: Shape
    output_shape: Shape
    weights: tuple[Weight, ...]

    @property
    def parameters(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.weights if weight.trainable)

    @property
    def multiply_adds(self) -> int:
        return self.layer.multiply_adds(self.input_shape)


@dataclass(frozen=True)
class Architecture:
    shaped_layers: tuple[ShapedLayer, ...]

    @classmethod
    def build(cls, layers: Sequence[Layer], input_shape: Shape, classes: int) -> Self:
        """Fits `layers` to images of `input_shape`, or says which layer does not fit."""
        if not 0 < len(layers) <= MAX_LAYERS:
            raise LenetError(f"A network needs 1 to {MAX_LAYERS} layers, not {len(layers)}.")
        if len(input_shape) != 3 or min(*input_shape, classes) < 1:
            raise LenetError(
                "input_shape must be (height, width, channels), and those and classes at least 1;"
                f" not {input_shape} and {classes}."
            )
        shaped_layers: list[ShapedLayer] = []
        shape: Shape = tuple(input_shape)
        for layer in layers:
            if any(shaped.layer.name == layer.name for shaped in shaped_layers):
                raise LenetError(f"Two layers are named {layer.name}; rename one.")
            if isinstance(layer, Dense) and layer.units == "classes":
                layer = replace(layer, units=classes)
            try:
                output_shape = layer.output_shape(shape)
            except LenetError as error:
                raise LenetError(f"Layer {layer.name}: {error}.") from None
            shaped_layers.append(
                ShapedLayer(layer, shape, output_shape, tuple(layer.weights(shape)))
            )
            shape = output_shape
        if shape != (classes,):
            raise LenetError(
                f"The last layer, {layers[-1].name}, gives {show_shape(shape)} values, but the data"
                f' has {classes} classes. End with a dense layer of units = "classes".'
            )
        architecture = cls(tuple(shaped_layers))
        architecture.check_size(batch_size=1)
        return architecture

    def check_size(self, batch_size: int) -> None:
        if self.parameters > MAX_PARAMETERS:
            largest = max(self.shaped_layers, key=lambda shaped: shaped.parameters)
            raise LenetError(
                f"The network has {self.parameters:,} parameters, most in {largest.layer.name};"
                f" the limit is {MAX_PARAMETERS:,}."
            )
        if self.activations * batch_size > MAX_ACTIVATIONS:
            largest = max(self.shaped_layers, key=lambda shaped: math.prod(shaped.output_shape))
            raise LenetError(
                f"A batch of {batch_size:,} needs {self.activations * batch_size:,} activations,"
                f" most in {largest.layer.name}; the limit is {MAX_ACTIVATIONS:,}."
                " Lower batch_size or shrink the network."
            )

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(shaped.layer for shaped in self.shaped_layers)

    @property
    def input_shape(self) -> Shape:
        return self.shaped_layers[0].input_shape

    @property
    def classes(self) -> int:
        return self.shaped_layers[-1].output_shape[0]

    @property
    def weights(self) -> list[Weight]:
        return [weight for shaped in self.shaped_layers for weight in shaped.weights]

    @property
    def trainable_weights(self) -> list[Weight]:
        return [weight for weight in self.weights if weight.trainable]

    @property
    def parameters(self) -> int:
        return sum(shaped.parameters for shaped in self.shaped_layers)

    @property
    def multiply_adds(self) -> int:
        return sum(shaped.multiply_adds for shaped in self.shaped_layers)

    @property
    def work(self) -> int:
        """A rough cost of one example going forward. Writing a value counts as a multiply-add."""
        return self.multiply_adds + self.activations

    @property
    def activations(self) -> int:
        """The values that one example produces, over all layers."""
        return sum(math.prod(shaped.output_shape) for shaped in self.shaped_layers)
