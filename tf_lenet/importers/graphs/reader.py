"""Turns a chain of ops into our layers and weights, going by the values that it really computes."""

import collections
import math
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import NORM_PARTS, Layer, Part, Shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.chains import ADDS, Link
from tf_lenet.importers.graphs.running import OriginalNetwork
from tf_lenet.importers.graphs.saved_graph import FUSED_NORMS

ACTIVATIONS: dict[str, layers.ActivationName] = {
    "Relu": "relu", "Relu6": "relu6", "Elu": "elu", "Selu": "selu", "Sigmoid": "sigmoid",
    "Tanh": "tanh", "Softplus": "softplus", "Softsign": "softsign",
}  # fmt: skip
RESHAPES = {"Reshape", "Squeeze", "ExpandDims", "Identity", "Cast"}
ARITHMETIC = ADDS | {"Sub", "Mul", "RealDiv", "Div"}
MIN_EPSILON = 2e-5  # The least that our batch norm takes.


def read_network(original: OriginalNetwork) -> tuple[Architecture, Arrays]:
    reader = _Reader(_values(original))
    for link in original.chain:
        reader.read(link)
    reader.flatten()
    return Architecture.build(reader.layers, *_sizes(original.chain, reader.values)), reader.weights


def read_sizes(original: OriginalNetwork) -> tuple[Shape, int]:
    """The shape of its images, and its number of classes."""
    return _sizes(original.chain, _values(original))


def prepares_images(original: OriginalNetwork) -> bool:
    """Whether the graph itself pads or scales its images."""
    before = original.chain[: _first_weights(original.chain)]
    return any(link.op in ARITHMETIC | {"Pad"} for link in before)


def _values(original: OriginalNetwork) -> Arrays:
    tensors = [t for link in original.chain for t in (link.source, link.output, *link.operands)]
    return original.run(np.zeros((2, *original.input_shape)), tensors)


def _sizes(chain: list[Link], values: Arrays) -> tuple[Shape, int]:
    # Scripts often take flat images and make them square; our input is the square one.
    shapes = [values[link.source].shape[1:] for link in chain[: _first_weights(chain) + 1]]
    image_shape = next((shape for shape in shapes if len(shape) == 3), _square(shapes[0]))
    return image_shape, values[chain[-1].output].shape[-1]


def _first_weights(chain: list[Link]) -> int:
    return next(index for index, link in enumerate(chain) if link.op in ("Conv2D", "MatMul"))


def _square(shape: Shape) -> Shape:
    """The images of a network with no convolution."""
    side = math.isqrt(size := math.prod(shape))
    return (side, side, 1) if side * side == size else (1, size, 1)


class _Reader:
    def __init__(self, values: Arrays) -> None:
        self.values = values
        self.layers: list[Layer] = []
        self.weights: Arrays = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def read(self, link: Link) -> None:
        attr = link.node.attr
        operands = [self.values[name] for name in link.operands]
        padding = attr["padding"].s.decode().lower() if "padding" in attr else None
        strides = attr["strides"].list.i[1:3] if "strides" in attr else None
        match link.op:
            case "Conv2D" if set(attr["dilations"].list.i) <= {1}:
                *kernel, _, filters = operands[0].shape
                settings = {"filters": filters, "kernel": kernel, "stride": strides}
                self._add(
                    "conv", "conv", {"kernel": operands[0]}, **settings, padding=padding, bias=False
                )
            case "MatMul" if not attr["transpose_a"].b:
                self.flatten()
                matrix = operands[0].T if attr["transpose_b"].b else operands[0]
                self._add("fc", "dense", {"kernel": matrix}, units=matrix.shape[1], bias=False)
            case "MaxPool" | "AvgPool":
                kind = "max_pool" if link.op == "MaxPool" else "average_pool"
                size = attr["ksize"].list.i[1:3]
                self._add("pool", kind, size=size, stride=strides, padding=padding)
            case "Mean" if sorted(operands[0].ravel() % 4) == [1, 2]:  # Global average pooling.
                self._add("pool", "average_pool", size=self.values[link.source].shape[1:3])
            case op if op in FUSED_NORMS and "is_training" in attr and not attr["is_training"].b:
                arrays = dict(zip(NORM_PARTS, operands, strict=True))
                epsilon = attr["epsilon"].f or 1e-4
                # Batch norm uses only variance + epsilon. So if epsilon has to be raised to our
                # minimum, lowering the variance by as much keeps the result the same.
                arrays["variance"] = arrays["variance"] - max(MIN_EPSILON - epsilon, 0)
                self._add("norm", "batch_norm", arrays, epsilon=max(epsilon, MIN_EPSILON))
            case op if op in FUSED_NORMS:
                raise LenetError(f"its batch norm {link.node.name} is fixed in training mode")
            case "Dropout":
                self._add("dropout", "dropout")
            case "Pad":
                self._add("pad", "pad", size=self.values[link.output].shape[1:3])
            case "LeakyRelu":
                slope = attr["alpha"].f if "alpha" in attr else 0.2
                self._add("leaky_relu", "leaky_relu", slope=slope)
            case "LeakyMaximum" if operands[0].size == 1:
                self._add("leaky_relu", "leaky_relu", slope=operands[0].item())
            case "Maximum" if not operands[0].any():
                self._activate("relu")
            case op if op in ACTIVATIONS:
                self._activate(ACTIVATIONS[op])
            case op if op in ARITHMETIC:
                self._arithmetic(link, operands[0])
            case "StridedSlice" if attr["new_axis_mask"].i:  # x[..., None]
                pass
            # Reshapes are skipped. If one does more than flatten, proof.py will notice.
            case op if op not in RESHAPES:
                raise _lacking(link)

    def flatten(self) -> None:
        if not any(isinstance(layer, layers.Flatten) for layer in self.layers):
            self.layers.append(layers.Flatten(name="flatten"))

    def _add(
        self, stem: str, kind: str, arrays: dict[Part, Array] | None = None, **settings: Any
    ) -> None:
        self._counts[stem] += 1
        name = f"{stem}{self._counts[stem]}"
        try:
            self.layers.append(msgspec.convert({"name": name, "type": kind, **settings}, Layer))
        except msgspec.ValidationError as error:
            raise LenetError(f"its {kind} layer has a setting that we lack ({error})") from None
        for part, array in (arrays or {}).items():
            self.weights[self.layers[-1].weight_name(part)] = array.astype(np.float32)

    def _activate(self, activation: layers.ActivationName) -> None:
        if self.layers and self.layers[-1].activation == "none":
            self.layers[-1] = replace(self.layers[-1], activation=activation)
        else:
            self._add("activation", "activation", activation=activation)

    def _arithmetic(self, link: Link, operand: Array) -> None:
        last = self.layers[-1] if self.layers else None
        channels = self.values[link.output].shape[-1]
        per_channel = operand.shape[-1:] == (channels,) and operand.size == channels
        # Whether this is x - c or x / c, rather than c - x or c / x.
        first = link.node.input[0].partition(":")[0] == link.source.partition(":")[0]
        if (
            link.op in ADDS
            and per_channel
            and isinstance(last, layers.Conv | layers.Dense)
            and (last.bias, last.activation) == (False, "none")
        ):
            self.layers[-1] = replace(last, bias=True)
            self.weights[last.weight_name("bias")] = operand.ravel().astype(np.float32)
            return
        if not (per_channel or operand.size == 1) or (link.op in ("RealDiv", "Div") and not first):
            raise _lacking(link)

        one, zero = np.ones(operand.size), np.zeros(operand.size)
        operand = operand.ravel()
        scale, offset = one, operand
        if link.op == "Sub":
            scale, offset = (one, -operand) if first else (-one, operand)
        elif link.op not in ADDS:
            scale, offset = operand if link.op == "Mul" else 1 / operand, zero
        if operand.size == 1:
            self._add("rescale", "rescale", scale=scale.item(), offset=offset.item())
        else:
            # A batch norm with mean 0 and variance + epsilon = 1 only scales and shifts each
            # channel, which is just what is needed.
            arrays = dict(zip(NORM_PARTS, (scale, offset, zero, one / 2), strict=True))
            self._add("norm", "batch_norm", arrays, epsilon=0.5)


def _lacking(link: Link) -> LenetError:
    return LenetError(
        f"its graph has the op {link.node.op} ({link.node.name}), which we lack in this form"
    )
