"""A recipe: a network and all that decides how it is trained. The fields are the TOML keys."""

import math
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.layers import (
    BatchNorm,
    Conv,
    Count,
    Layer,
    Pool,
    Real,
    Shape,
    Weight,
    overhang,
)
from tf_lenet.errors import LenetError

Positive = Annotated[float, Meta(gt=0, le=3e38)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
Initializer = Literal["truncated_normal", "he_normal", "glorot_uniform", "lecun_uniform"]
Distribution = Literal["truncated_normal", "normal", "uniform", "constant"]
DEFAULT_VALIDATION = 5000  # As in the blog.


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise LenetError(f"The seed must be a whole number from 0 to 2**63 - 1, not {seed}.")
    return seed


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Initialisation(Settings, frozen=True, kw_only=True):
    """How the weights begin."""

    conv: Initializer = "he_normal"
    dense: Initializer = "glorot_uniform"
    sigma: Positive = 0.1  # For truncated_normal.
    bias: Real = 0.0

    def distribution(self, weight: Weight) -> tuple[Distribution, float]:
        """What to draw `weight` from, with its standard deviation, its limit or its value."""
        if weight.role not in ("conv", "dense"):
            return "constant", {"bias": self.bias, "scale": 1, "variance": 1}.get(weight.role, 0)
        match self.conv if weight.role == "conv" else self.dense:
            case "truncated_normal":
                return "truncated_normal", self.sigma
            case "he_normal":
                # He and others (2015). A variance of 1 / fan_in would keep the signal at one size
                # from layer to layer. The 2 makes up for the half that a ReLU zeroes.
                return "normal", math.sqrt(2 / weight.fan_in)
            case "glorot_uniform":
                # Glorot and Bengio (2010). The variance is 2 / (fan_in + fan_out), a compromise
                # between keeping the size of the signal and that of its gradient.
                return "uniform", math.sqrt(6 / (weight.fan_in + weight.fan_out))
            case "lecun_uniform":
                # LeCun and others (1998): small enough that tanh starts on its steep part. Keras's
                # initialiser of this name is another formula, sqrt(3 / fan_in).
                return "uniform", 2.4 / weight.fan_in


class Loss(Settings, frozen=True, kw_only=True):
    type: Literal["cross_entropy", "lecun1998"] = "cross_entropy"
    reduction: Literal["mean", "sum"] = "mean"
    label_smoothing: Fraction = 0.0
    # For lecun1998: the distance of an extra "rubbish" class; see maths/losses.py.
    j: Positive = 0.1


class Optimizer(Settings, frozen=True, kw_only=True):
    type: Literal["adam", "sgd", "muon"] = "adam"
    learning_rate: Positive = 1e-3
    weight_decay: Annotated[float, Meta(ge=0, le=100)] = 0.0
    momentum: Fraction = 0.0  # For sgd and muon.
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Positive = 1e-8
    adam_learning_rate: Positive = 1e-2  # For the weights that muon leaves to Adam.
    # With more rounds than 5, the rounding errors of float32 would grow too large.
    muon_rounds: Annotated[int, Meta(ge=1, le=5)] = 3


class Schedule(Settings, frozen=True, kw_only=True):
    """The learning rate rises over the first `warmup` of the steps, then holds or falls to 0."""

    type: Literal["constant", "linear", "cosine"] = "constant"
    warmup: Fraction = 0.0


class Distortions(Settings, frozen=True, kw_only=True):
    """Each image gets its own amounts, drawn evenly between minus and plus these."""

    rotation: Annotated[float, Meta(ge=0, le=3.15)] = 0.0  # Radians.
    scale: Fraction = 0.0
    shear: Fraction = 0.0
    shift: Annotated[float, Meta(ge=0, le=64)] = 0.0  # Pixels.
    mirror: bool = False
    ink: bool = False  # Vary the strokes' weight.
    erase: Annotated[int, Meta(ge=0)] = 0  # The side of a square blanked in half of the images.

    @property
    def whole_pixels(self) -> bool:
        """With only a shift to make, interpolating between pixels would blur for nothing."""
        return not (self.rotation or self.scale or self.shear)


class Augment(Settings, frozen=True, kw_only=True):
    """The data set decides which applies: objects are clothes and photographs."""

    symbols: Distortions = Distortions()
    objects: Distortions = Distortions()
    european: Fraction = 0.0  # For digits: how often a 1, 7 or 9 is given its European form.

    def __post_init__(self) -> None:
        if self.symbols.mirror:
            raise ValueError("`symbols.mirror` must be false: a mirrored digit is not that digit")

    def for_data(self, data: DataInfo) -> Distortions:
        return self.objects if data.kind == "objects" else self.symbols


class Recipe(Settings, frozen=True, kw_only=True):
    name: str
    description: str = ""
    dataset: str = "mnist"
    validation: Annotated[int, Meta(ge=0)] = DEFAULT_VALIDATION  # Training rows held out.
    # Train on only this many of the rest. When unset it is not written, so old runs' digests hold.
    train_examples: Count | UnsetType = UNSET
    batch_size: Count = 60
    steps: Annotated[int, Meta(ge=1, le=10**8)] | None = None
    epochs: Annotated[int, Meta(ge=1, le=10**5)] | None = None
    batch_norm_groups: Annotated[int, Meta(ge=1, le=16)] = 2
    start: Initialisation = Initialisation()
    loss: Loss = Loss()
    optimizer: Optimizer = Optimizer()
    schedule: Schedule = Schedule()
    augment: Augment = Augment()
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("Give one of `steps` and `epochs`")

    @property
    def has_batch_norm(self) -> bool:
        return any(isinstance(layer, BatchNorm) for layer in self.layers)

    def total_steps(self, training_rows: int) -> int:
        return self.steps or math.ceil((self.epochs or 0) * training_rows / self.batch_size)

    def architecture(self, input_shape: Shape, classes: int, is_new: bool = True) -> Architecture:
        """The network for this data, checked to be trainable in batches of this size."""
        architecture = Architecture.build(self.layers, input_shape, classes)
        # With "same" padding this runs, and old models have it. In a new one it is a slip.
        for shaped in architecture.shaped_layers if is_new else ():
            if isinstance(layer := shaped.layer, Conv | Pool):
                window = layer.kernel if isinstance(layer, Conv) else layer.size
                if problem := overhang(window, shaped.input_shape):
                    raise LenetError(f"Layer {layer.name}: {problem}.")
        architecture.check_size(self.batch_size)
        if not architecture.parameters:
            raise LenetError("The network has nothing to train; add a conv or dense layer.")
        if self.has_batch_norm and self.batch_size < 2 * self.batch_norm_groups:
            raise LenetError(
                f"batch_size must be at least {2 * self.batch_norm_groups}: batch norm needs two"
                f" examples in each of the {self.batch_norm_groups} batch_norm_groups."
            )
        return architecture
