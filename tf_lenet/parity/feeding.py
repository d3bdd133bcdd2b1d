"""Gives two models the same images, where one leaves to its caller what the other does inside."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from tf_lenet.arrays import Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Pad, Rescale, Shape, show_shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import Scaling
from tf_lenet.options import option
from tf_lenet.parity.steps import Step, as_steps

FED = "input"  # The name of the steps that are added here.


@dataclass(frozen=True)
class Network:
    """A model, with no padding or scaling but its own."""

    architecture: Architecture
    weights: Arrays
    origins: dict[str, str] = field(default_factory=dict)
    is_run: bool = False  # One of our runs always takes pixels in 0..1.

    @property
    def steps(self) -> list[Step]:
        return as_steps(self.architecture, self.weights, self.origins)


def fed(
    original: Network, port: Network, shape: Shape, scaling: Scaling | None
) -> tuple[list[Step], list[Step], list[str]]:
    """The steps of each from images of `shape` in 0..1, and notes on those that were added."""
    chains, notes = [], []
    scaled = _scaled_outside(original, port, scaling) if scaling else (False, False)
    for role, network, outside in zip(("original", "port"), (original, port), scaled, strict=True):
        steps, own = network.steps, network.architecture.input_shape
        if scaling and outside:
            steps.insert(0, _rescaling(scaling))
            notes.append(f"The {role} is given pixels {scaling.text}.")
        if own != shape:
            steps.insert(0, Step(FED, Pad(name=FED, size=own[:2])))
            notes.append(f"The {role} takes {show_shape(own)}, so its input is padded with black.")
        chains.append(steps)
    return chains[0], chains[1], notes


def fits(shape: Shape, own: Shape) -> bool:
    """Whether images of `shape` have a network's `own`, or can be padded to it."""
    return Pad(name=FED, size=own[:2]).output_shape(shape) == own


def pixels_hint(original: Network, port: Network) -> list[str]:
    """The pixels that would make up for a scaling that only one of them has inside."""
    for role, network, other in ("port", port, original), ("original", original, port):
        (black, white), wanted = _inside(network.steps), _inside(other.steps)
        if not network.is_run and black != white:
            low, high = (round((level - black) / (white - black), 4) + 0 for level in wanted)
            pixels = option("pixels", f"{low:.7g}..{high:.7g}")
            return [f"If the {role} is meant to take other pixels, give {pixels}."]
    return []


def _scaled_outside(original: Network, port: Network, scaling: Scaling) -> tuple[bool, bool]:
    """Which of the two need the scaling. That is both, unless one has it inside."""
    choices = [
        (ours, theirs)
        for ours, theirs in [(True, True), (True, False), (False, True)]
        if not (ours and original.is_run) and not (theirs and port.is_run)
    ]
    if not choices:
        raise LenetError(f"Both have run records; {option('pixels')} is for models without one.")

    def evens_out(choice: tuple[bool, bool]) -> bool:
        ours, theirs = (
            _inside([_rescaling(scaling)] * outside + network.steps)
            for network, outside in zip((original, port), choice, strict=True)
        )
        return np.allclose(ours, theirs, rtol=1e-3, atol=1e-3)

    return next(filter(evens_out, choices), choices[0])


def _rescaling(scaling: Scaling) -> Step:
    return Step(FED, Rescale(name=FED, scale=scaling.scale, offset=scaling.offset))


def _inside(steps: list[Step]) -> tuple[float, float]:
    """What black and white have become when they reach the first layer that is more than that."""
    black, white = 0.0, 1.0
    for layer in itertools.takewhile(
        lambda layer: isinstance(layer, Pad | Rescale), (step.layer for step in steps)
    ):
        if isinstance(layer, Rescale):
            black, white = (level * layer.scale + layer.offset for level in (black, white))
    return black, white
