"""Turns a chain of ops into our layers and weights, going by the values that it really computes."""

import re

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.layers import NORM_PARTS, Part
from tf_lenet.errors import LenetError
from tf_lenet.importers.builder import NetworkBuilder, image_shape_for
from tf_lenet.importers.graphs.chains import ADDS, Link
from tf_lenet.importers.graphs.inference import momentum_of
from tf_lenet.importers.graphs.layout import Layout, channels_last
from tf_lenet.importers.graphs.running import RunnableChain
from tf_lenet.importers.graphs.saved_graph import FUSED_NORMS, attribute, node_name

ACTIVATIONS: dict[str, layers.ActivationName] = {
    "Relu": "relu", "Relu6": "relu6", "Elu": "elu", "Selu": "selu", "Sigmoid": "sigmoid",
    "Tanh": "tanh", "Softplus": "softplus", "Softsign": "softsign",
}  # fmt: skip
# None of these changes the order of the values. Those that could also drop some are checked.
RESHAPES = {
    "Reshape", "Squeeze", "ExpandDims", "Identity", "StopGradient", "Snapshot", "EnsureShape",
    "Cast", "CheckNumerics", "Split", "StridedSlice", "ConcatV2",
}  # fmt: skip
ARITHMETIC = ADDS | {"Sub", "Mul", "RealDiv", "Div"}
ON_MAPS = {"Conv2D", "MaxPool", "AvgPool"}


class ChainReader:
    """Making this finds the network's sizes; `read_layers` then reads the rest."""

    def __init__(self, runnable: RunnableChain) -> None:
        self._graph, self._chain = runnable.graph, runnable.chain
        tensors = [
            t for link in self._chain for t in (link.source, link.output, *link.operands) if t
        ]
        self._values: Arrays = runnable.run(np.zeros((2, *runnable.input_shape)), tensors)[0]
        self.classes: int = self._values[self._chain[-1].output][0].size
        # [height, width, channels]: where each of our pixels is in the graph's flattened input.
        self.input_positions = self._find_image()
        pixels = np.argsort(self.input_positions.ravel()).reshape(runnable.input_shape)
        self._layout = Layout(self.input_positions.shape, pixels)
        self.builder = NetworkBuilder()
        self.fed_dropouts: list[str] = []

    def read_layers(self) -> None:
        for link in self._chain:
            if link.op in RESHAPES or link.op == "Transpose":
                self._layout.positions = self._rearranged(link, self._layout.positions)
            elif link.op in ON_MAPS | {"Pad", "Mean", "Max"}:
                self._read_on_maps(link)
            elif link.op in ARITHMETIC:
                self._read_arithmetic(link)
            else:
                self._read_other(link)
        if not np.array_equal(self._layout.positions.ravel(), np.arange(self.classes)):
            raise LenetError("its output is not one number for each class, in their order")

    def _find_image(self) -> Array:
        """Scripts often take flat images and make them square. Our input is the square one."""
        example = self._values[self._chain[0].source][0]
        seen = [np.arange(example.size).reshape(example.shape)]
        for link in self._chain:
            if link.op in ON_MAPS:
                return channels_last(seen[-1], _has_channels_first(link))
            if link.op == "MatMul":
                break
            padded = self._values[link.source][0].size != example.size
            if link.op == "Transpose" or (link.op in RESHAPES and not padded):
                seen.append(self._rearranged(link, seen[-1]))
        # With no convolution to show where the channels are, the sizes have to.
        square = next((positions for positions in seen if positions.ndim in (2, 3)), None)
        if square is None:
            return seen[0].reshape(image_shape_for(example.size))
        return channels_last(square, channels_first=square.shape[0] < square.shape[-1])

    def _rearranged(self, link: Link, positions: Array) -> Array:
        before, after = self._values[link.source], self._values[link.output]
        if link.op == "Transpose" and (order := self._values[link.operands[0]])[0] == 0:
            return positions.transpose(order[1:] - 1)
        if link.op == "Transpose" or (len(after), after.size) != (len(before), before.size):
            raise _lacking(link)
        return positions.reshape(after.shape[1:])

    def _read_on_maps(self, link: Link) -> None:
        formats = [_has_channels_first(link)] if link.op in ON_MAPS else [False, True]
        first = next(filter(self._layout.holds_maps, formats), None)
        if first is None:
            raise _lacking(link)
        name, output = _plain(link.node.name), self._values[link.output][0]
        sides = slice(2, 4) if first else slice(1, 3)
        window = {
            "stride": attribute(link.node, "strides").list.i[sides],
            "padding": attribute(link.node, "padding").s.decode().lower(),
        }
        operand = self._values[link.operands[0]] if link.operands else np.zeros(0)
        match link.op:
            case "Conv2D" if set(attribute(link.node, "dilations").list.i) <= {1}:
                *size, inputs, filters = operand.shape
                if inputs != self._layout.shape[2]:  # A grouped convolution.
                    raise _lacking(link)
                kernel = operand, self._origin(link.operands[0])
                self.builder.add(
                    "conv",
                    name,
                    {"kernel": kernel},
                    filters=filters,
                    kernel=size,
                    bias=False,
                    **window,
                )
            case "MaxPool" | "AvgPool":
                kind = "max_pool" if link.op == "MaxPool" else "average_pool"
                self.builder.add(
                    kind, name, size=attribute(link.node, "ksize").list.i[sides], **window
                )
            case "Mean" | "Max" if sorted(operand.ravel() % 4) == [sides.start, sides.start + 1]:
                kind = "max_pool" if link.op == "Max" else "average_pool"  # Over the whole map.
                self.builder.add(kind, name, size=self._layout.shape[:2])
                self._layout = Layout(
                    (1, 1, output.size), np.arange(output.size).reshape(output.shape)
                )
                return
            case "Pad":
                self.builder.add("pad", name, size=channels_last(output, first).shape[:2])
            case _:
                raise _lacking(link)
        self._layout = Layout.of(output, first)

    def _read_other(self, link: Link) -> None:
        name, builder = _plain(link.node.name), self.builder
        operands = [self._values.get(tensor, np.zeros(0)) for tensor in link.operands]
        match link.op:
            case "MatMul" if not attribute(link.node, "transpose_a").b:
                builder.flatten()
                matrix = operands[0].T if attribute(link.node, "transpose_b").b else operands[0]
                kernel = self._layout.in_our_order(matrix), self._origin(link.operands[0])
                builder.add("dense", name, {"kernel": kernel}, units=matrix.shape[1], bias=False)
                self._layout = Layout.of(self._values[link.output][0])
            case op if op in FUSED_NORMS or op == "BatchNorm":
                parts: dict[Part, tuple[Array, str]] = {}
                for part, tensor in zip(NORM_PARTS, link.operands, strict=False):
                    value = self._values[tensor] if tensor else np.array(float(part == "scale"))
                    parts[part] = self._per_channel(link, value), self._origin(tensor)
                fused_epsilon = attribute(link.node, "epsilon").f or 1e-4
                epsilon = operands[4].item() if op == "BatchNorm" else fused_epsilon
                momentum = momentum_of(self._graph, link.operands[2])
                stated = {} if momentum is None else {"momentum": momentum}
                builder.add_batch_norm(name, parts, float(f"{epsilon:.7g}"), **stated)
            case "Dropout":
                added = builder.add("dropout", name, keep_prob=link.number or 0.5)
                self.fed_dropouts += [] if link.number else [added]
            case "LeakyRelu":
                slope = link.node.attr["alpha"].f if "alpha" in link.node.attr else 0.2
                slope = slope if link.number is None else link.number
                builder.add("leaky_relu", name, slope=float(f"{slope:.7g}"))
            case "Maximum" if not operands[0].any():
                builder.activate("relu", name)
            case op if op in ACTIVATIONS:
                builder.activate(ACTIVATIONS[op], name)
            case _:
                raise _lacking(link)

    def _read_arithmetic(self, link: Link) -> None:
        builder, name, tensor = self.builder, _plain(link.node.name), link.operands[0]
        operand, origin = self._per_channel(link, self._values[tensor]), self._origin(tensor)
        last, is_scalar = builder.last, self._values[tensor].size == 1
        trained = bool(builder.weights) and node_name(tensor) in self._graph.from_weights
        open_ended = last is not None and last.activation == "none"
        if (
            link.op in ADDS
            and open_ended
            and isinstance(last, layers.Conv | layers.Dense)
            and not last.bias
            and (not is_scalar or (trained and operand.size == 1))
        ):
            builder.layers[-1] = replace(last, bias=True)
            builder.set_weights({"bias": (operand, origin)})
            return

        # Whether this is x - c or x / c, rather than c - x or c / x.
        first = node_name(link.node.input[0]) == node_name(link.source)
        one, zero = np.ones(operand.size), np.zeros(operand.size)
        if link.op in ADDS:
            scale, shift = one, operand
        elif link.op == "Sub":
            scale, shift = (one, -operand) if first else (-one, operand)
        elif link.op == "Mul" or first:
            scale, shift = operand if link.op == "Mul" else 1 / operand, zero
        else:
            raise _lacking(link)
        origins = {"scale" if link.op in ("Mul", "RealDiv", "Div") else "shift": origin}

        if is_scalar:
            builder.add("rescale", name, scale=float(scale[0]), offset=float(shift[0]))
            return
        if open_ended and isinstance(last, layers.ScaleShift):  # Two in a row are one.
            before = [builder.weights[last.weight_name(part)] for part in NORM_PARTS[:2]]
            scale, shift = before[0] * scale, before[1] * scale + shift
            builder.layers[-1] = replace(last, trainable=last.trainable or trained)
        else:
            builder.add("scale_shift", name, trainable=trained)
        builder.set_weights(
            {"scale": (scale, origins.get("scale", "")), "shift": (shift, origins.get("shift", ""))}
        )

    def _per_channel(self, link: Link, operand: Array) -> Array:
        if _has_channels_first(link):
            operand = operand.reshape(-1, *[1] * (self._layout.positions.ndim - 1))
        if self._values[link.output].shape != self._values[link.source].shape:
            raise _lacking(link)
        if self._layout.per_channel(operand) is None and self._layout.positions.ndim == 1:
            self.builder.flatten()  # Once the maps are flat, each value is a channel of its own.
            self._layout.shape = self._layout.positions.shape
        if (by_channel := self._layout.per_channel(operand)) is None:
            raise _lacking(link, "with a number for each pixel")
        return by_channel

    def _origin(self, tensor: str) -> str:
        """The name of the variable that `tensor` reads, if it reads just one."""
        node = self._graph.node(self._graph.through_identities(tensor)) if tensor else None
        return _plain(node.name) if node and node.op in self._graph.weight_ops else ""


def _has_channels_first(link: Link) -> bool:
    return bool(attribute(link.node, "data_format").s == b"NCHW")


def _plain(name: str) -> str:
    """Without what TensorFlow 2 adds for the calls around an op, and for freezing a variable."""
    return re.sub(r"(Stateful)?PartitionedCall(_\d+)?/|/ReadVariableOp/resource$", "", name)


def _lacking(link: Link, how: str = "in this form") -> LenetError:
    return LenetError(
        f"its graph has the op {link.node.op} ({link.node.name}), which we lack {how}"
    )
