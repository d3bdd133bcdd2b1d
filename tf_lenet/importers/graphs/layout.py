"""Keeps track of where a graph has put each value, as it reshapes and transposes them.

Our maps are always [height, width, channels], and are flattened in that order. Rather than reason
about axes, we number our values, and put the numbers through the graph's own reshapes.
"""

import math

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.layers import Shape


def channels_last(example: Array, channels_first: bool) -> Array:
    """One example's maps as [height, width, channels]. With two axes, it has one channel."""
    return (
        np.moveaxis(example, 0, -1)
        if channels_first and example.ndim == 3
        else np.atleast_3d(example)
    )


class Layout:
    def __init__(self, shape: Shape, positions: Array) -> None:
        self.shape = shape  # Ours.
        self.positions = positions  # In the graph's shape: where each value is among ours.

    @classmethod
    def of(cls, example: Array, channels_first: bool = False) -> "Layout":
        """For the output of a layer, which has its values in their natural order."""
        if example.ndim == 1:
            return cls(example.shape, np.arange(example.size))
        shape = channels_last(example, channels_first).shape
        positions = np.arange(example.size).reshape(shape)
        return cls(
            shape,
            np.moveaxis(positions, -1, 0) if channels_first else positions.reshape(example.shape),
        )

    def holds_maps(self, channels_first: bool) -> bool:
        """Whether the graph's tensor is our maps, with the channels in that place."""
        ours = np.arange(math.prod(self.shape)).reshape(self.shape)
        return self.positions.ndim > 1 and np.array_equal(
            channels_last(self.positions, channels_first), ours
        )

    def in_our_order(self, rows: Array) -> Array:
        """From one row for each of the graph's values, in its order, to one for each of ours."""
        return rows[np.argsort(self.positions.ravel())]

    def per_channel(self, operand: Array) -> Array | None:
        """An operand as one number for each of our channels, or None if it varies within a map."""
        spread = np.broadcast_to(operand, (1, *self.positions.shape))
        by_channel = self.in_our_order(spread.ravel()).reshape(-1, self.shape[-1])
        return (
            by_channel[0]
            if np.array_equal(by_channel[:1].repeat(len(by_channel), 0), by_channel, equal_nan=True)
            else None
        )
