"""One batch, split into towers that run side by side, each on a core of its own.

A tower is the whole network, forward and back, on a part of the batch. The loss is a sum over the
examples, so the batch's gradient is the sum of the towers'. TensorFlow 1 scripts used towers to
share a batch between GPUs; here they share it between cores, as LeNet's ops are too small to split.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_lenet.arrays import PIXEL_STEP
from tf_lenet.augmentation.applying import distort
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.devices import Device
from tf_lenet.maths.losses import summed_loss

Tensors = dict[str, tf.Tensor]
# (images, this tower's share of the plan, a dict for batch norm's new statistics) -> logits
Forward = Callable[[tf.Tensor, Tensors, Tensors], tf.Tensor]

EXECUTORS = {"cpu": "SINGLE_THREADED_EXECUTOR", "gpu": ""}


class Training(NamedTuple):
    """What stays the same from step to step."""

    recipe: Recipe
    images: tf.Variable
    labels: tf.Variable
    towers: int
    device: Device


class BatchResult(NamedTuple):
    loss: tf.Tensor
    logits: tf.Tensor
    gradients: Tensors
    statistics: Tensors  # The new values of batch norm's moving means and variances.


def run_towers(
    forward: Forward,
    trainable: Tensors,
    training: Training,
    step: Tensors,
) -> BatchResult:
    """Builds the graph of a batch's loss and gradients. `step` is one step of a plan."""
    recipe, images, labels, towers, device = training
    batch_size = step["rows"].shape[0]
    edges = [batch_size * index // towers for index in range(towers + 1)]
    shares = [
        {name: value[start:stop] for name, value in step.items() if name != "rate"}
        for start, stop in itertools.pairwise(edges)
    ]

    def tower(share: Tensors) -> BatchResult:
        pixels = tf.cast(tf.gather(images, share["rows"]), tf.float32) * PIXEL_STEP
        statistics: Tensors = {}
        pixels = distort(pixels, share)
        if pixels.shape[0] > 1:
            logits = forward(pixels, share, statistics)
        else:  # For the reason that interface.never_alone gives.
            logits = forward(tf.concat([pixels, pixels], 0), share, statistics)[:1]
        one_hot = tf.one_hot(tf.gather(labels, share["rows"]), logits.shape[1])
        loss = summed_loss(recipe.loss, logits, one_hot)
        if recipe.loss.reduction == "mean":
            loss /= batch_size
        gradients = dict(zip(trainable, tf.gradients(loss, list(trainable.values())), strict=True))
        return BatchResult(loss, logits, gradients, statistics)

    # As a function, a tower is traced once for all. On a CPU it then runs from start to end on one
    # thread, so that its values stay in that core's cache.
    traced = tf.function(tower, autograph=False, experimental_attributes={"_noinline": True})
    with tf.experimental.function_executor_type(EXECUTORS[device]):
        results = [traced(share) for share in shares]
    return BatchResult(
        tf.add_n([result.loss for result in results]),
        tf.concat([result.logits for result in results], 0),
        {name: tf.add_n([result.gradients[name] for result in results]) for name in trainable},
        {
            name: tf.add_n([result.statistics[name] for result in results]) / towers
            for name in results[0].statistics
        },
    )
