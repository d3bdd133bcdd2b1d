"""LeNet's convolution-and-pooling blocks as matrix products, which a CPU runs much faster.

A CPU's convolution kernels fill their vector registers with channels, and LeNet has only 1, 6 and
16 of them. Here maps are laid out [height, width, channels, images], so the images fill the
registers. The function is the one in graph.py, in float32; only the order of rounding differs.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Stage
from tf_lenet.v1.cpu import convolutions
from tf_lenet.v1.graph import ACTIVATIONS, apply_stage, conv_kernel


class Block(NamedTuple):
    """A convolution of stride 1, and the 2x2 pooling after it."""

    conv: layers.Conv
    conv_stage: Stage
    pool_stage: Stage


def apply_leading_stages(
    stages: tuple[Stage, ...], x: tf.Tensor, weights: dict[str, tf.Tensor]
) -> tuple[tf.Tensor, tuple[Stage, ...]]:
    """Runs as many of the first stages as gain from this. Returns the result and the rest."""
    while stages and isinstance(stages[0].layer, layers.Pad | layers.Rescale):
        x, stages = apply_stage(stages[0], x, weights), stages[1:]
    blocks = leading_blocks(stages)
    if not blocks:
        return x, stages
    x = tf.transpose(tf.reshape(x, [-1, math.prod(stages[0].input_shape)]))
    for block in blocks:
        x = _apply_block(block, x, weights, first=block is blocks[0])
    shape = blocks[-1].pool_stage.output_shape
    x = tf.reshape(tf.transpose(tf.reshape(x, [math.prod(shape), -1])), [-1, *shape])
    return x, stages[2 * len(blocks) :]


def leading_blocks(stages: tuple[Stage, ...]) -> list[Block]:
    blocks: list[Block] = []
    for conv_stage, pool_stage in zip(stages[::2], stages[1::2], strict=False):
        conv, pool = conv_stage.layer, pool_stage.layer
        gains = convolutions.spectrum_gains if blocks else convolutions.patches_gain
        if not (
            isinstance(conv, layers.Conv)
            and isinstance(pool, layers.Pool)
            and layers.pair(conv.stride) == (1, 1)
            and layers.pair(pool.size) == pool.step == (2, 2)
            and conv_stage.output_shape[0] % 2 == conv_stage.output_shape[1] % 2 == 0
            and gains(convolutions.Geometry.of(conv, conv_stage))
        ):
            break
        blocks.append(Block(conv, conv_stage, pool_stage))
    return blocks


def _apply_block(
    block: Block, x: tf.Tensor, weights: dict[str, tf.Tensor], first: bool
) -> tf.Tensor:
    conv, pool = block.conv, block.pool_stage.layer
    geometry = convolutions.Geometry.of(conv, block.conv_stage)
    kernel = conv_kernel(conv, block.conv_stage, weights[f"w_{conv.name}"])
    bias = weights[f"b_{conv.name}"] if conv.bias else np.zeros(conv.filters, np.float32)
    height, width, maps = block.pool_stage.output_shape
    if first:
        x = convolutions.by_patches(geometry, x, kernel, bias)
    else:
        x = convolutions.by_spectrum(geometry, x, kernel)

    def finish(x: tf.Tensor) -> tf.Tensor:
        if not first:  # by_patches has added the bias itself.
            _, rows, columns, _ = x.shape
            x = tf.nn.bias_add(tf.reshape(x, [rows * columns, maps, -1]), bias, "NCW")
            x = tf.reshape(x, [1, rows, columns, -1])
        return ACTIVATIONS[conv.activation](x)

    if isinstance(pool, layers.MaxPool):
        # Neither a bias nor an activation changes which value is largest, so both can follow the
        # pooling, and work on a quarter of the values.
        x = finish(tf.nn.max_pool2d(x, 2, 2, "VALID"))
    else:
        x = tf.nn.avg_pool2d(finish(x), 2, 2, "VALID")

    if first:
        x = tf.transpose(tf.reshape(x, [maps, height * width, -1]), [1, 0, 2])
    if isinstance(pool, layers.Subsample):
        coefficient, offset = (tf.expand_dims(weights[w.name], 1) for w in block.pool_stage.weights)
        x = tf.reshape(x, [height * width, maps, -1]) * (4 * coefficient) + offset
    return ACTIVATIONS[pool.activation](x)
