"""Two ways to write a convolution as matrix products, on maps [height, width, channels, images]."""

import functools
import math
from typing import NamedTuple, Self

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array
from tf_lenet.descriptions.architecture import ShapedLayer
from tf_lenet.descriptions.layers import Conv, pair

MAX_PATCH = 128  # Values. Copying larger patches costs more than the plain convolution.


class Axis(NamedTuple):
    """A convolution of stride 1, along the height or the width."""

    inputs: int
    taps: int
    outputs: int

    @property
    def margin(self) -> int:
        """The zeros before the first input. The margin after the last is the same or one more."""
        return (self.outputs + self.taps - 1 - self.inputs) // 2

    @property
    def period(self) -> int:
        """The shortest circle on which the two margins can be the same zeros."""
        return self.outputs + self.taps - 1 - self.margin

    def waves(self, frequencies: Array) -> tuple[Array, Array, Array]:
        """Fourier matrices [frequencies, positions] for the inputs, the taps and the outputs."""

        def at(positions: Array) -> Array:
            return np.exp(2j * np.pi * np.outer(frequencies, positions) / self.period)

        return (
            at(-np.arange(self.inputs)),
            at(np.arange(self.taps) - self.margin),
            at(np.arange(self.outputs)) / self.period,
        )


class Geometry(NamedTuple):
    rows: Axis
    columns: Axis
    channels: int
    filters: int

    @classmethod
    def of(cls, conv: Conv, shaped: ShapedLayer) -> Self:
        rows, columns = map(Axis, shaped.input_shape, pair(conv.kernel), shaped.output_shape)
        return cls(rows, columns, shaped.input_shape[2], conv.filters)


def patches_gain(geometry: Geometry) -> bool:
    rows, columns, channels, _ = geometry
    return (rows.taps + 1) * (columns.taps + 1) * channels <= MAX_PATCH


def by_patches(geometry: Geometry, x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """For the first layer. Returns [1, 2, 2, filters * pooled height * pooled width * images].

    The four outputs under a 2x2 pooling window read one patch, a pixel larger than the kernel. So
    each patch is copied once, and multiplied by the kernel in its four positions.
    """
    sources, placements = _patch_tables(geometry)
    zeros = tf.zeros_like(x[:1])
    patches = tf.gather(tf.concat([x, zeros, zeros + 1], axis=0), sources)
    taps = tf.concat([tf.reshape(kernel, [-1, geometry.filters]), tf.reshape(bias, [1, -1])], 0)
    kernels = tf.reshape(tf.matmul(placements, taps), [len(sources), -1])
    outputs = tf.matmul(kernels, tf.reshape(patches, [len(sources), -1]), transpose_a=True)
    return tf.reshape(outputs, [1, 2, 2, -1])


@functools.lru_cache(maxsize=16)
def _patch_tables(geometry: Geometry) -> tuple[Array, Array]:
    """Which input each entry of each patch copies, and which tap meets it in each position.

    A row of zeros follows the inputs, for the margins, and a row of ones, which carries the bias.
    """
    rows, columns, channels, _ = geometry
    patch = (rows.taps + 1, columns.taps + 1, channels)

    inputs = np.arange(rows.inputs * columns.inputs * channels, dtype=np.int32)
    margins = [(axis.margin, axis.period - axis.inputs) for axis in (rows, columns)] + [(0, 0)]
    padded = np.pad(inputs.reshape(rows.inputs, -1, channels), margins, constant_values=len(inputs))
    windows = np.lib.stride_tricks.sliding_window_view(padded, patch)[::2, ::2]
    sources = windows.reshape(-1, math.prod(patch)).T
    sources = np.pad(sources, [(0, 1), (0, 0)], constant_values=len(inputs) + 1)

    taps = np.arange(rows.taps * columns.taps * channels).reshape(rows.taps, -1, channels)
    positions = [
        np.pad(taps, [(down, 1 - down), (right, 1 - right), (0, 0)], constant_values=-1).ravel()
        for down in (0, 1)
        for right in (0, 1)
    ]
    met = np.pad(np.transpose(positions), [(0, 1), (0, 0)], constant_values=taps.size)
    return sources, (met.reshape(-1, 1) == np.arange(taps.size + 1)).astype(np.float32)


def spectrum_gains(geometry: Geometry) -> bool:
    """Whether `by_spectrum` needs fewer multiplications than the plain convolution."""
    rows, columns, channels, filters = geometry
    half = rows.period // 2 + 1

    def transform(height: int, width: int) -> int:
        return 2 * half * width * (height + 2 * columns.period)

    return (
        transform(rows.inputs, columns.inputs) * channels
        + 4 * half * columns.period * channels * filters
        + transform(rows.outputs, columns.outputs) * filters
        < rows.outputs * columns.outputs * rows.taps * columns.taps * channels * filters
    )


def by_spectrum(geometry: Geometry, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """For later layers. Returns [1, height, width, filters * images].

    After a Fourier transform, a convolution only mixes the channels, one frequency at a time. On
    maps this small, the transform is quickest as a plain matrix product along each axis.
    """
    rows, columns, channels, filters = geometry
    down, across, taps, back_across, back_down = _fourier_matrices(rows, columns)
    half, frequencies = len(across), len(across) * columns.period

    x = tf.matmul(down, tf.reshape(x, [rows.inputs, -1]))
    x = tf.matmul(across, tf.reshape(x, [half, 2 * columns.inputs, -1]))

    mixing = tf.matmul(taps, tf.reshape(kernel, [-1, channels * filters]))
    mixing = tf.transpose(tf.reshape(mixing, [2 * frequencies, 2, channels, filters]), [0, 2, 1, 3])
    mixing = tf.reshape(mixing, [frequencies, 2 * channels, 2 * filters])
    x = tf.matmul(mixing, tf.reshape(x, [frequencies, 2 * channels, -1]), adjoint_a=True)

    x = tf.matmul(back_across, tf.reshape(x, [half, 2 * columns.period, -1]))
    x = tf.matmul(back_down, tf.reshape(x, [2 * half, -1]))
    return tf.reshape(x, [1, rows.outputs, columns.outputs, -1])


@functools.lru_cache(maxsize=16)
def _fourier_matrices(rows: Axis, columns: Axis) -> list[Array]:
    """The five matrices of `by_spectrum`, with each complex number as a real and imaginary pair."""
    # Real maps have a symmetric spectrum: keep half of the vertical frequencies, and count twice
    # each one whose mirror image was dropped.
    half = rows.period // 2 + 1
    # High frequencies come first. They are the faintest, and a sum that starts small rounds less.
    vertical = np.arange(half)[::-1]
    horizontal = np.argsort(-np.abs(np.fft.fftfreq(columns.period)), kind="stable")
    counts = np.where(2 * vertical % rows.period == 0, 1, 2)
    row_in, row_taps, row_out = rows.waves(vertical)
    column_in, column_taps, column_out = columns.waves(horizontal)
    row_out = row_out * counts[:, None]

    def times(z: Array) -> Array:
        """[..., part out, part in]: multiplication by z, as a real 2x2 matrix."""
        return np.stack([np.stack([z.real, -z.imag], -1), np.stack([z.imag, z.real], -1)], -2)

    taps = np.einsum("fa,gb->fgab", row_taps, column_taps)
    across = np.einsum("gxoi->goix", times(column_in)).reshape(2 * columns.period, -1)
    back_across = np.einsum("gxoi->oxgi", times(column_out)).reshape(2 * columns.outputs, -1)
    matrices = [
        np.einsum("fyo->foy", times(row_in)[..., 0]).reshape(2 * half, -1),
        np.tile(across, (half, 1, 1)),
        np.einsum("fgaboi->fgioab", times(taps)).reshape(-1, rows.taps * columns.taps),
        np.tile(back_across, (half, 1, 1)),
        np.einsum("fyi->yfi", times(row_out)[..., 0, :]).reshape(-1, 2 * half),
    ]
    return [matrix.astype(np.float32) for matrix in matrices]
