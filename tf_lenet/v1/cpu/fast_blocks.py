"""LeNet's convolution-and-pooling blocks as matrix products, which a CPU runs much faster.

A CPU works on 8 or 16 floats at once, in a vector register. TensorFlow's convolutions fill those
registers with channels, and LeNet has only 1, 6 and 16 of them. Here maps are laid out
[height, width, channels, images], so the images fill the registers. The result is that of
graph.py, in float32; only the rounding differs.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import ShapedLayer
from tf_lenet.maths.lecun import full_kernel
from tf_lenet.v1.cpu import convolutions
from tf_lenet.v1.graph import ACTIVATIONS, apply_layer

# The plain convolution is at its worst in its gradients. So scoring gains only as much as training
# does on a fifth of the images.
SCORING_DISCOUNT = 5
MIN_SCORED = 16  # Images. The plain layers score fewer sooner, as they are fewer ops.


class Block(NamedTuple):
    """A convolution of stride 1, and the 2x2 pooling after it."""

    conv: layers.Conv
    shaped_conv: ShapedLayer
    shaped_pool: ShapedLayer


def apply_leading_layers(
    shaped_layers: tuple[ShapedLayer, ...], x: tf.Tensor, weights: dict[str, tf.Tensor], images: int
) -> tuple[tf.Tensor, tuple[ShapedLayer, ...]]:
    """Runs as many of the network's first layers as are faster this way.

    Args:
        shaped_layers: The network's layers.
        x: [images, height, width, channels].
        weights: The network's weights, by name.
        images: How many to reckon with, in choosing the faster way.

    Returns:
        The output of the layers that were run, with the images first again, and the layers that
        are still to be run.
    """
    while shaped_layers and isinstance(shaped_layers[0].layer, layers.Pad | layers.Rescale):
        x, shaped_layers = apply_layer(shaped_layers[0], x, weights), shaped_layers[1:]
    blocks = leading_blocks(shaped_layers, images)
    if not blocks:
        return x, shaped_layers
    # Put the images last: [height * width * channels, images].
    x = tf.transpose(tf.reshape(x, [-1, math.prod(shaped_layers[0].input_shape)]))
    for block in blocks:
        x = _apply_block(block, x, weights, first=block is blocks[0])
    shape = blocks[-1].shaped_pool.output_shape
    # And first again: [images, height, width, maps].
    x = tf.reshape(tf.transpose(tf.reshape(x, [math.prod(shape), -1])), [-1, *shape])
    return x, shaped_layers[2 * len(blocks) :]


def leading_blocks(shaped_layers: tuple[ShapedLayer, ...], images: int) -> list[Block]:
    """The blocks that open the network, up to the first that does not fit or would be no faster."""
    blocks: list[Block] = []
    for shaped_conv, shaped_pool in zip(shaped_layers[::2], shaped_layers[1::2], strict=False):
        conv, pool = shaped_conv.layer, shaped_pool.layer
        # The first block is computed by patches, and later ones by their spectrum.
        gains = convolutions.spectrum_gains if blocks else convolutions.patches_gain
        if not (
            isinstance(conv, layers.Conv)
            and isinstance(pool, layers.Pool)
            and layers.pair(conv.stride) == (1, 1)
            and not layers.overhang(conv.kernel, shaped_conv.input_shape)
            and layers.pair(pool.size) == pool.step == (2, 2)
            and shaped_conv.output_shape[0] % 2 == shaped_conv.output_shape[1] % 2 == 0
            and gains(convolutions.Geometry.of(conv, shaped_conv), images)
        ):
            break
        blocks.append(Block(conv, shaped_conv, shaped_pool))
    # A wide first block gains nothing by itself, but puts the images last for the next.
    return (
        []
        if len(blocks) == 1 and blocks[0].conv.filters >= convolutions.FILLING_FILTERS
        else blocks
    )


def _apply_block(
    block: Block, x: tf.Tensor, weights: dict[str, tf.Tensor], first: bool
) -> tf.Tensor:
    """One block. Maps come and go as [height, width, channels, images], or a reshape of that."""
    conv, pool = block.conv, block.shaped_pool.layer
    geometry = convolutions.Geometry.of(conv, block.shaped_conv)
    kernel = full_kernel(
        weights[conv.weight_name("kernel")], conv.connections, geometry.channels, tf.tensordot
    )
    bias = weights[conv.weight_name("bias")] if conv.bias else np.zeros(conv.filters, np.float32)
    height, width, maps = block.shaped_pool.output_shape
    if first:
        # [1, 2, 2, maps * height * width * images], with the height and width after pooling.
        x = convolutions.by_patches(geometry, x, kernel, bias)
    else:
        # [1, 2 * height, 2 * width, maps * images].
        x = convolutions.by_spectrum(geometry, x, kernel)

    def bias_and_activate(x: tf.Tensor) -> tf.Tensor:
        if not first:  # by_patches has added the bias itself.
            _, rows, columns, _ = x.shape
            # "NCW" adds the bias along the middle axis of [rows * columns, maps, images].
            x = tf.nn.bias_add(tf.reshape(x, [rows * columns, maps, -1]), bias, "NCW")
            x = tf.reshape(x, [1, rows, columns, -1])
        return ACTIVATIONS[conv.activation](x)

    # The pooling op sees a single image, whose channels are the whole last axis. It halves the two
    # middle axes and leaves the last alone.
    if isinstance(pool, layers.MaxPool):
        # Neither a bias nor an activation changes which value is largest, so both can follow the
        # pooling, and work on a quarter of the values.
        x = bias_and_activate(tf.nn.max_pool2d(x, 2, 2, "VALID"))
    else:
        x = tf.nn.avg_pool2d(bias_and_activate(x), 2, 2, "VALID")

    if first:
        # by_patches put the maps first. Make that [height * width, maps, images].
        x = tf.transpose(tf.reshape(x, [maps, height * width, -1]), [1, 0, 2])
    if isinstance(pool, layers.Subsample):
        coefficient, offset = (
            tf.expand_dims(weights[w.name], 1) for w in block.shaped_pool.weights
        )
        # Both weights are [maps, 1]. The 4 turns the mean of a 2x2 window into its sum.
        x = tf.reshape(x, [height * width, maps, -1]) * (4 * coefficient) + offset
    return ACTIVATIONS[pool.activation](x)
