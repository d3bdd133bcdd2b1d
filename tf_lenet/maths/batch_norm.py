"""Batch normalisation while training (Ioffe and Szegedy 2015).

A batch is split into the recipe's `batch_norm_groups`, and each group is normalised by its own mean
and variance. That is ghost batch norm (Hoffer, Hubara and Soudry 2017). It lets the groups run side
by side, one to a tower, without waiting for each other. The recipe fixes their number, so that the
model does not depend on how many cores trained it.
"""

import math

import tensorflow as tf

from tf_lenet.descriptions.layers import BatchNorm


def normalise_group(
    layer: BatchNorm, x: tf.Tensor, weights: list[tf.Tensor], statistics: dict[str, tf.Tensor]
) -> tf.Tensor:
    """Normalises one group `x`, [N, height, width, maps] or [N, units], by its own statistics.

    After training, moving averages of the mean and variance take their place. This puts the next
    values of those averages in `statistics`, by weight name, for the caller to assign.
    """
    scale, shift, moving_mean, moving_variance = weights
    # The fused op takes only maps, so each unit of a flat layer becomes a 1x1 map.
    maps = x if x.shape.rank == 4 else tf.reshape(x, [-1, 1, 1, x.shape[-1]])
    y, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(maps, scale, shift, epsilon=layer.epsilon)
    count = math.prod(x.shape[:-1])
    # The op divides this variance by count - 1. Keras's layer divides by count, and we match it.
    variance = unbiased * ((count - 1) / count)
    keep = layer.momentum
    statistics[layer.weight_name("mean")] = keep * moving_mean + (1 - keep) * mean
    statistics[layer.weight_name("variance")] = keep * moving_variance + (1 - keep) * variance
    return y if x.shape.rank == 4 else tf.reshape(y, x.shape)
