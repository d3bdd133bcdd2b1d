"""Batch norm while training. Each tower is one of the recipe's groups, on every machine."""

import math

import tensorflow as tf

from tf_lenet.descriptions.layers import BatchNorm


def normalise_group(
    layer: BatchNorm, x: tf.Tensor, weights: list[tf.Tensor], statistics: dict[str, tf.Tensor]
) -> tf.Tensor:
    """Normalises `x` by its own statistics, and notes how the moving ones would follow them."""
    scale, shift, moving_mean, moving_variance = weights
    maps = x if x.shape.rank == 4 else tf.reshape(x, [-1, 1, 1, x.shape[-1]])
    y, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(maps, scale, shift, epsilon=layer.epsilon)
    count = math.prod(x.shape[:-1])
    variance = unbiased * ((count - 1) / count)  # Keras's layer keeps the biased one.
    keep = layer.momentum
    statistics[layer.weight_name("mean")] = keep * moving_mean + (1 - keep) * mean
    statistics[layer.weight_name("variance")] = keep * moving_variance + (1 - keep) * variance
    return y if x.shape.rank == 4 else tf.reshape(y, x.shape)
