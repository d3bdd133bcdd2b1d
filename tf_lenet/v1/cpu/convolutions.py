"""Two ways to write a convolution as matrix products, on maps [height, width, channels, images].

A "tap" is one entry of a kernel. In the shapes below, a * b is two axes merged into one, with b
changing fastest. A reshape moves no data: it only groups the axes anew, so that the next matrix
product sums over the right ones.
"""

import functools
import math
from typing import NamedTuple, Self

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array
from tf_lenet.descriptions.architecture import ShapedLayer
from tf_lenet.descriptions.layers import Conv, pair

# Where these ways gain was measured; benchmarks/widths.py checks it.
MIN_IMAGES = 6  # Fewer would not fill a vector register.
MAX_PATCH = 64  # Values. Copying larger patches costs more than the plain convolution.
MAX_SIDE = 32  # Larger images' patches outgrow the cache.
FILLING_FILTERS = 16  # With so many, the plain convolution fills its registers too.
MIN_TAPS, MAX_LINKS = 20, 64 * 128


class Axis(NamedTuple):
    """A convolution of stride 1, along the height or the width. Each field is a length."""

    inputs: int
    taps: int
    outputs: int

    @property
    def margin(self) -> int:
        """The zeros before the first input. The margin after the last is the same or one more."""
        return (self.outputs + self.taps - 1 - self.inputs) // 2

    @property
    def period(self) -> int:
        """The length of the Fourier transform.

        A Fourier transform treats the axis as a circle, so a kernel that runs off one end comes
        back at the other. Zeros between the ends prevent that, and one stretch of them can serve as
        both margins: 14 inputs with margins of 2 need a circle of 16, not 18.
        """
        return self.outputs + self.taps - 1 - self.margin

    def waves(self, frequencies: Array) -> tuple[Array, Array, Array]:
        """Complex matrices [frequencies, positions] for the inputs, the taps and the outputs.

        The first is the discrete Fourier transform, and the last is its inverse. The taps' one has
        the opposite sign to the inputs', because a network's "convolution" does not flip its
        kernel. It also shifts the taps by the margin, which saves padding the inputs.
        """

        def at(positions: Array) -> Array:
            return np.exp(2j * np.pi * np.outer(frequencies, positions) / self.period)

        return (
            at(-np.arange(self.inputs)),
            at(np.arange(self.taps) - self.margin),
            at(np.arange(self.outputs)) / self.period,
        )


class Geometry(NamedTuple):
    """The sizes of one convolution: its two axes, its input maps and its output maps."""

    rows: Axis
    columns: Axis
    channels: int
    filters: int

    @classmethod
    def of(cls, conv: Conv, shaped: ShapedLayer) -> Self:
        rows, columns = map(Axis, shaped.input_shape, pair(conv.kernel), shaped.output_shape)
        return cls(rows, columns, shaped.input_shape[2], conv.filters)


def patches_gain(geometry: Geometry, images: int) -> bool:
    """Whether `by_patches` keeps up with the plain convolution, in training on so many images."""
    rows, columns, channels, _ = geometry
    return (
        channels == 1  # In colour, the plain convolution is as quick.
        and images >= MIN_IMAGES
        and max(rows.inputs, columns.inputs) <= MAX_SIDE
        and (rows.taps + 1) * (columns.taps + 1) <= MAX_PATCH
    )


def by_patches(geometry: Geometry, x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """The first layer's convolution and bias, by the method known as im2col.

    Copy each patch of the input into a column, and the whole convolution is one matrix product
    (Chellapilla, Puri and Simard 2006, "High Performance Convolutional Neural Networks for Document
    Processing").

    Here the four outputs under a 2x2 pooling window share one patch, a pixel taller and wider than
    the kernel. So there are a quarter as many patches to copy, and each is multiplied by the kernel
    in its four positions.

    Args:
        geometry: The convolution's sizes.
        x: [height * width, images], of one channel.
        kernel: [kernel height, kernel width, 1, filters].
        bias: [filters].

    Returns:
        [1, 2, 2, filters * windows * images], where windows is pooled height * pooled width.
        To a pooling op, that is a single 2x2 image with a great many channels.
    """
    # "entries" counts a patch's values, and a constant 1 for the bias to multiply. The blog's first
    # layer has 6 * 6 + 1 = 37 entries and 14 * 14 = 196 windows.
    sources, placements = _patch_tables(geometry)
    zeros = tf.zeros_like(x[:1])
    # [entries, windows, images]. The added rows of zeros and ones are the margins and that 1.
    patches = tf.gather(tf.concat([x, zeros, zeros + 1], axis=0), sources)
    # [taps + 1, filters]: each filter as a column, with its bias last.
    taps = tf.concat([tf.reshape(kernel, [-1, geometry.filters]), tf.reshape(bias, [1, -1])], 0)
    # [entries, 4 * filters]: each filter in each corner of a patch, with zeros around it.
    kernels = tf.reshape(tf.matmul(placements, taps), [len(sources), -1])
    # Summing over the entries leaves [4 * filters, windows * images].
    outputs = tf.matmul(kernels, tf.reshape(patches, [len(sources), -1]), transpose_a=True)
    return tf.reshape(outputs, [1, 2, 2, -1])


@functools.lru_cache(maxsize=16)
def _patch_tables(geometry: Geometry) -> tuple[Array, Array]:
    """The two constant tables of `by_patches`.

    Returns:
        sources: [entries, windows]. The row of x that each entry of each patch copies.
        placements: [entries * 4, taps + 1]. A 1 marks the tap that multiplies each entry, in each
            of the kernel's four positions.
    """
    rows, columns, *_ = geometry
    patch = (rows.taps + 1, columns.taps + 1)

    # Cut the patches out of an image whose pixels are their own row numbers in x. The margins get
    # the number of the row of zeros, and each patch ends with that of the row of ones.
    inputs = np.arange(rows.inputs * columns.inputs, dtype=np.int32)
    margins = [(axis.margin, axis.period - axis.inputs) for axis in (rows, columns)]
    padded = np.pad(inputs.reshape(rows.inputs, -1), margins, constant_values=len(inputs))
    windows = np.lib.stride_tricks.sliding_window_view(padded, patch)[::2, ::2]
    sources = windows.reshape(-1, math.prod(patch)).T
    sources = np.pad(sources, [(0, 1), (0, 0)], constant_values=len(inputs) + 1)

    # Number the taps too, and lay them in each corner of a patch. -1 marks an entry that the kernel
    # does not cover there.
    taps = np.arange(rows.taps * columns.taps).reshape(rows.taps, -1)
    positions = [
        np.pad(taps, [(down, 1 - down), (right, 1 - right)], constant_values=-1).ravel()
        for down in (0, 1)
        for right in (0, 1)
    ]
    # [entries, 4]. The last entry, the constant 1, meets the bias in all four positions.
    tap_at = np.pad(np.transpose(positions), [(0, 1), (0, 0)], constant_values=taps.size)
    return sources, (tap_at.reshape(-1, 1) == np.arange(taps.size + 1)).astype(np.float32)


def spectrum_gains(geometry: Geometry, images: int) -> bool:
    """Whether `by_spectrum` beats the plain convolution, in training on so many images.

    It saves more the larger the kernel. But the kernel's own transform is many times its size, and
    costs the same for any number of images.
    """
    rows, columns, channels, filters = geometry
    is_worth_it = rows.taps * columns.taps >= MIN_TAPS and images >= 0.75 * channels
    return is_worth_it and channels * filters <= MAX_LINKS


def by_spectrum(geometry: Geometry, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """A later layer's convolution, without its bias, by way of the Fourier transform.

    After the transform, a convolution only mixes the channels, one frequency at a time. Each map is
    transformed once, however many filters read it (Mathieu, Henaff and LeCun 2013, "Fast Training
    of Convolutional Networks through FFTs"). On maps this small, the transform is quickest as a
    plain matrix product along each axis, so there is no FFT here.

    Args:
        geometry: The convolution's sizes.
        x: [height, width, channels, images], or any reshape of that.
        kernel: [kernel height, kernel width, channels, filters].

    Returns:
        [1, output height, output width, filters * images].
    """
    rows, columns, channels, filters = geometry
    down, across, taps, back_across, back_down = _fourier_matrices(rows, columns)
    # There are `half` vertical frequencies and columns.period horizontal ones: 9 and 16 in the
    # blog's second layer. An axis of 2 holds a complex number's real and imaginary parts.
    half, frequencies = len(across), len(across) * columns.period

    # Transform down the columns:
    # [height, width * channels * images] -> [half * 2, width * channels * images].
    x = tf.matmul(down, tf.reshape(x, [rows.inputs, -1]))
    # Then across the rows, for each vertical frequency:
    # [half, 2 * width, channels * images] -> [half, period * 2, channels * images].
    x = tf.matmul(across, tf.reshape(x, [half, 2 * columns.inputs, -1]))

    # Transform the kernel. Each complex number comes as a 2x2 matrix, [part in, part out]:
    # [taps, channels * filters] -> [frequencies * 2 * 2, channels * filters].
    mixing = tf.matmul(taps, tf.reshape(kernel, [-1, channels * filters]))
    # Put "part in" beside the channels, and "part out" beside the filters:
    # [frequencies * 2, 2, channels, filters] -> [frequencies * 2, channels, 2, filters].
    mixing = tf.transpose(tf.reshape(mixing, [2 * frequencies, 2, channels, filters]), [0, 2, 1, 3])
    mixing = tf.reshape(mixing, [frequencies, 2 * channels, 2 * filters])
    # The convolution itself, as one small matrix product for each frequency:
    # [frequencies, 2 * channels, images] -> [frequencies, 2 * filters, images].
    x = tf.matmul(mixing, tf.reshape(x, [frequencies, 2 * channels, -1]), adjoint_a=True)

    # Transform back across the rows:
    # [half, period * 2, filters * images] -> [half, 2 * output width, filters * images].
    x = tf.matmul(back_across, tf.reshape(x, [half, 2 * columns.period, -1]))
    # And back down the columns, keeping only the real part:
    # [half * 2, output width * filters * images] -> [output height, the same].
    x = tf.matmul(back_down, tf.reshape(x, [2 * half, -1]))
    return tf.reshape(x, [1, rows.outputs, columns.outputs, -1])


@functools.lru_cache(maxsize=16)
def _fourier_matrices(rows: Axis, columns: Axis) -> list[Array]:
    """The five matrices of `by_spectrum`, with each complex number as a real and imaginary pair.

    The einsum letters are:
        f, g: The vertical and the horizontal frequency.
        y, x: A map's row and column.
        a, b: The kernel's row and column.
        i, o: The part, real or imaginary, that goes into a multiplication and that comes out.

    No einsum here sums over a letter. The first multiplies out two axes, and the others only
    reorder axes, so that a reshape can merge them into a matrix's rows and columns.
    """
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

    # A wave in two dimensions is a vertical one times a horizontal one.
    taps = np.einsum("fa,gb->fgab", row_taps, column_taps)
    across = np.einsum("gxoi->goix", times(column_in)).reshape(2 * columns.period, -1)
    back_across = np.einsum("gxoi->oxgi", times(column_out)).reshape(2 * columns.outputs, -1)
    matrices = [
        # down: [f * o, y]. The maps are real, so only their real part (i = 0) goes in.
        np.einsum("fyo->foy", times(row_in)[..., 0]).reshape(2 * half, -1),
        # across: [f, g * o, i * x], the same matrix for each f.
        np.tile(across, (half, 1, 1)),
        # taps: [f * g * i * o, a * b].
        np.einsum("fgaboi->fgioab", times(taps)).reshape(-1, rows.taps * columns.taps),
        # back_across: [f, o * x, g * i], the same matrix for each f.
        np.tile(back_across, (half, 1, 1)),
        # back_down: [y, f * i]. The outputs are real, so only o = 0 comes out.
        np.einsum("fyi->yfi", times(row_out)[..., 0, :]).reshape(-1, 2 * half),
    ]
    return [matrix.astype(np.float32) for matrix in matrices]
