"""The layer types. Each knows its output shape, its weights and its cost, and computes nothing."""

import math
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from tf_lenet.errors import LenetError

Shape = tuple[int, ...]  # Of one example: (height, width, channels), or (units,) once flat.
Count = Annotated[int, Meta(ge=1)]
# One number for a square, or (height, width). As tuple[Count, Count], it would crash msgspec 0.23.
Pair = Count | Annotated[tuple[Count, ...], Meta(min_length=2, max_length=2)]
Real = Annotated[float, Meta(ge=-1e30, le=1e30)]  # The bounds keep out nan and inf.
Part = Literal["kernel", "bias", "scale", "shift", "mean", "variance"]  # Of a layer's weights.
NORM_PARTS: tuple[Part, ...] = ("scale", "shift", "mean", "variance")
Padding = Literal["same", "valid"]
# None of these ever decreases, so max pooling gives the same result before one as after it.
# v1/cpu/fast_blocks.py relies on that.
ActivationName = Literal[
    "none", "relu", "relu6", "leaky_relu", "elu", "selu",
    "sigmoid", "tanh", "scaled_tanh", "softplus", "softsign",
]  # fmt: skip


class Weight(NamedTuple):
    """One stored array. Its name is the same in both engines and in the Python API."""

    name: str
    shape: Shape
    role: Literal["conv", "dense", "bias", "scale", "shift", "mean", "variance"]
    fan_in: float = 0  # How many inputs each output reads.
    fan_out: float = 0  # How many outputs each input feeds.
    frozen: bool = False

    @property
    def trainable(self) -> bool:
        return not self.frozen and self.role not in ("mean", "variance")


def pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value[0], value[1])


def show_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _maps(shape: Shape) -> Shape:
    if len(shape) != 3:
        raise LenetError("it needs feature maps, but its input is flat; put it before the flatten")
    return shape


def _units(shape: Shape) -> int:
    if len(shape) != 1:
        raise LenetError(f"its input is {show_shape(shape)}; put a flatten layer before it")
    return shape[0]


def overhang(window: Pair, shape: Shape) -> str | None:
    """Says so if a kernel or a pooling window is larger than its input."""
    if all(size <= side for size, side in zip(pair(window), shape[:2], strict=True)):
        return None
    return f"its {show_shape(pair(window))} kernel is larger than its {show_shape(shape[:2])} input"


def _output_sides(shape: Shape, window: Pair, stride: Pair, padding: Padding) -> Shape:
    """The output's height and width: how often a sliding window fits, by TensorFlow's rules."""
    sides = _maps(shape)[:2]
    if padding == "valid" and (problem := overhang(window, shape)):
        raise LenetError(problem)
    return tuple(
        math.ceil((side if padding == "same" else side - size + 1) / step)
        for side, size, step in zip(sides, pair(window), pair(stride), strict=True)
    )


class BaseLayer(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """Any layer may end in an activation."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*\Z", max_length=40)]
    activation: ActivationName = "none"

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    def weight_name(self, part: Part) -> str:
        """As the blog names them, w_conv1 and b_conv1; batch norm's are scale_norm1 and so on."""
        prefix = {"kernel": "w", "bias": "b"}.get(part, part)
        return f"{prefix}_{self.name}"

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def weights(self, shape: Shape) -> list[Weight]:
        return []

    def multiply_adds(self, shape: Shape) -> int:
        """Per example: each kernel entry is used once at each position of the output."""
        kernels = [w for w in self.weights(shape) if w.role in ("conv", "dense")]
        return sum(math.prod(w.shape) for w in kernels) * math.prod(self.output_shape(shape)[:-1])


class Pad(BaseLayer, frozen=True, kw_only=True, tag="pad"):
    """Centres smaller maps in a field of zeros of this size."""

    size: Pair

    def output_shape(self, shape: Shape) -> Shape:
        return (*map(max, pair(self.size), _maps(shape)[:2]), shape[2])

    def margins(self, shape: Shape) -> list[tuple[int, int]]:
        """(top, bottom) and (left, right)."""
        extras = [new - old for new, old in zip(self.output_shape(shape), shape, strict=True)]
        return [(extra // 2, extra - extra // 2) for extra in extras[:2]]


class Rescale(BaseLayer, frozen=True, kw_only=True, tag="rescale"):
    scale: Real = 1.0
    offset: Real = 0.0


class Conv(BaseLayer, frozen=True, kw_only=True, tag="conv"):
    """With `connections`, each filter reads only the maps listed for it; see maths/lecun.py."""

    filters: Count
    kernel: Pair
    stride: Pair = 1
    padding: Padding = "valid"
    bias: bool = True
    connections: tuple[tuple[Annotated[int, Meta(ge=0)], ...], ...] = ()

    def output_shape(self, shape: Shape) -> Shape:
        sides = _output_sides(shape, self.kernel, self.stride, self.padding)
        if self.connections and len(self.connections) != self.filters:
            raise LenetError(f"`connections` needs a list for each of its {self.filters} filters")
        for maps in self.connections:
            if not maps or max(maps) >= shape[2] or len(set(maps)) < len(maps):
                raise LenetError(
                    f"`connections` has {list(maps)}; list distinct maps from 0 to {shape[2] - 1}"
                )
        return (*sides, self.filters)

    def weights(self, shape: Shape) -> list[Weight]:
        # A sparse layer stores one kernel for each connection, and nothing for the absent ones.
        links = (sum(map(len, self.connections)),) if self.connections else (shape[2], self.filters)
        size = (*pair(self.kernel), *links)
        entries = math.prod(size)
        kernel = Weight(
            self.weight_name("kernel"), size, "conv", entries / self.filters, entries / shape[2]
        )
        return [kernel, Weight(self.weight_name("bias"), (self.filters,), "bias")][: 1 + self.bias]


class Pool(BaseLayer, frozen=True, kw_only=True):
    size: Pair = 2
    stride: Pair | None = None  # None: the same as size.
    padding: Padding = "valid"

    @property
    def step(self) -> tuple[int, int]:
        return pair(self.stride or self.size)

    def output_shape(self, shape: Shape) -> Shape:
        return (*_output_sides(shape, self.size, self.step, self.padding), shape[2])


class MaxPool(Pool, frozen=True, kw_only=True, tag="max_pool"):
    pass


class AveragePool(Pool, frozen=True, kw_only=True, tag="average_pool"):
    pass


class Subsample(Pool, frozen=True, kw_only=True, tag="subsample"):
    """The pooling of LeCun and others (1998), in their layers S2 and S4.

    It sums each window, multiplies the sum by a trained coefficient, and adds a trained bias. Each
    map has one coefficient and one bias.
    """

    def weights(self, shape: Shape) -> list[Weight]:
        return [
            Weight(self.weight_name("kernel"), shape[2:], "conv", math.prod(pair(self.size)), 1),
            Weight(self.weight_name("bias"), shape[2:], "bias"),
        ]


class BatchNorm(BaseLayer, frozen=True, kw_only=True, tag="batch_norm"):
    """Gives each map or unit a trained mean and spread; see maths/batch_norm.py."""

    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    epsilon: Annotated[float, Meta(ge=2e-5, le=1)] = 1e-3  # cuDNN takes nothing much smaller.

    def weights(self, shape: Shape) -> list[Weight]:
        return [
            Weight(self.weight_name(role), shape[-1:], role)
            for role in ("scale", "shift", "mean", "variance")
        ]


class ScaleShift(BaseLayer, frozen=True, kw_only=True, tag="scale_shift"):
    """A factor and an offset for each map or unit. Unlike batch norm, it ignores the batch."""

    trainable: bool = True

    def weights(self, shape: Shape) -> list[Weight]:
        return [
            Weight(self.weight_name(role), shape[-1:], role, frozen=not self.trainable)
            for role in ("scale", "shift")
        ]


class Activation(BaseLayer, frozen=True, kw_only=True, tag="activation"):
    """An activation that stands alone."""


class LeakyRelu(BaseLayer, frozen=True, kw_only=True, tag="leaky_relu"):
    """For a slope other than the 0.2 of the activation of that name."""

    slope: Annotated[float, Meta(ge=0, le=1)]


class Flatten(BaseLayer, frozen=True, kw_only=True, tag="flatten"):
    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape),)


class Dense(BaseLayer, frozen=True, kw_only=True, tag="dense"):
    units: Count | Literal["classes"] = "classes"
    bias: bool = True

    def output_shape(self, shape: Shape) -> Shape:
        _units(shape)
        return (int(self.units),)  # Architecture has put a number in place of "classes".

    def weights(self, shape: Shape) -> list[Weight]:
        inputs, units = shape[0], int(self.units)
        kernel = Weight(self.weight_name("kernel"), (inputs, units), "dense", inputs, units)
        return [kernel, Weight(self.weight_name("bias"), (units,), "bias")][: 1 + self.bias]


class Dropout(BaseLayer, frozen=True, kw_only=True, tag="dropout"):
    """While training, zeroes values at random, so that no unit can rely on another.

    This is from Srivastava and others (2014). The values that are kept are divided by `keep_prob`,
    so the layer need do nothing after training.
    """

    keep_prob: Annotated[float, Meta(gt=0, le=1)] = 0.5


class Rbf(BaseLayer, frozen=True, kw_only=True, tag="rbf"):
    """The output of LeCun and others (1998): a radial basis function for each digit.

    The 84 inputs are read as a 7x12 picture, which the network learns to draw. Each digit's logit
    is minus the squared distance from that picture to a fixed bitmap of the digit.
    """

    def output_shape(self, shape: Shape) -> Shape:
        if _units(shape) != 84:
            raise LenetError(f"its 7x12 bitmaps need 84 inputs, not {shape[0]}")
        return (10,)

    def multiply_adds(self, shape: Shape) -> int:
        return 84 * 10


Layer = (
    Pad | Rescale | Conv | MaxPool | AveragePool | Subsample | BatchNorm | ScaleShift
    | Activation | LeakyRelu | Flatten | Dense | Dropout | Rbf
)  # fmt: skip
