"""The finder's losses, and the steps that lower them."""

import math
import time

import numpy as np
import tensorflow as tf

from pretraining.scenes import BRIGHTEST, Scene
from tf_lenet.arrays import Arrays
from tf_lenet.descriptions.recipe import Optimizer, Schedule
from tf_lenet.engine.plan import rate_factors
from tf_lenet.maths.muon import muon
from tf_lenet.pictures.finder import (
    CLASSES,
    LAYERS,
    NOTHING,
    OFFSET_UNIT,
    Maps,
    Operations,
    forward,
)

BATCH = 24
SETTINGS = Optimizer(
    type="muon", learning_rate=0.025, momentum=0.95, weight_decay=0.03, muon_rounds=5
)
ADAM_RATE = 0.004
ENDS = ("half", "classes", "pixels")  # Muon is for hidden layers.
SPREAD = (3.0, 2.0)  # Pixels, down and across, of the bump that stands for a mark's centre.


def _convolve(maps: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, stride: int) -> tf.Tensor:
    kernel, bias = tf.cast(kernel, maps.dtype), tf.cast(bias, maps.dtype)
    return tf.nn.bias_add(tf.nn.conv2d(maps, kernel, stride, "SAME"), bias)


TENSORFLOW = Operations(_convolve, tf.nn.relu, lambda maps: tf.nn.depth_to_space(maps, 2))


def first_weights(random: np.random.Generator) -> Arrays:
    weights = {}
    for name, (side, inputs, outputs, _) in LAYERS.items():
        spread = math.sqrt(1 / (side * side * inputs))
        weights[f"w_{name}"] = random.normal(0, spread, (side, side, inputs, outputs))
        weights[f"b_{name}"] = np.zeros(outputs)
    weights["b_pixels"][:5] = -3  # Most places are bare paper.
    return weights


def train_finder(scenes: Scene, steps: int, dtype: str, random: np.random.Generator) -> Arrays:
    """Each field of `scenes` holds all of the scenes'. The convolutions compute in `dtype`."""
    weights = {name: array.astype(np.float32) for name, array in first_weights(random).items()}
    variables = {name: tf.Variable(array) for name, array in weights.items()}
    means = {name: tf.Variable(np.zeros_like(array)) for name, array in weights.items()}
    squares = {name: tf.Variable(np.zeros_like(array)) for name, array in weights.items()}

    @tf.function(autograph=False)
    def step(batch: Scene, rate: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            images = tf.cast(batch.image[..., None], dtype) * (BRIGHTEST / 255)
            maps = forward(images, variables, TENSORFLOW)
            parts = losses(Maps(*(tf.cast(part, tf.float32) for part in maps)), batch)
            total = tf.reduce_sum(parts)
        for name, gradient in tape.gradient(total, variables).items():
            weight, mean, square = variables[name], means[name], squares[name]
            if name.startswith("w_") and name[2:] not in ENDS:
                direction, velocity = muon(gradient, mean, SETTINGS)
                mean.assign(velocity)
                change = SETTINGS.learning_rate * (direction + SETTINGS.weight_decay * weight)
            else:  # Adam, whose correction for its first steps the warm-up makes needless.
                mean.assign(0.9 * mean + 0.1 * gradient)
                square.assign(0.99 * square + 0.01 * gradient**2)
                change = ADAM_RATE * mean / (tf.sqrt(square) + 1e-8)
            weight.assign_sub(rate * change)
        return parts

    rates = rate_factors(Schedule(type="linear", warmup=0.02), np.arange(steps), steps)
    count, started, recent = len(scenes.image), time.monotonic(), []
    order = np.concatenate([random.permutation(count) for _ in range(steps * BATCH // count + 1)])
    for index, rate in enumerate(rates.astype(np.float32)):
        rows = order[index * BATCH :][:BATCH]
        recent.append(step(Scene(*(part[rows] for part in scenes)), tf.constant(rate)).numpy())
        if (index + 1) % max(steps // 20, 1) == 0:
            shown = ", ".join(f"{loss:.3f}" for loss in np.mean(recent, axis=0))
            print(f"Step {index + 1}: {shown} ({time.monotonic() - started:.0f} s)", flush=True)
            recent.clear()
    return {name: variable.numpy() for name, variable in variables.items()}


def losses(maps: Maps, batch: Scene) -> tf.Tensor:
    """Of the ink, the centres, the offsets and the classes; each per mark, roughly."""
    centres, names = batch.marks[..., :2], tf.cast(batch.marks[..., 2], tf.int32)
    present = tf.cast(names >= 0, tf.float32)
    marks = tf.reduce_sum(present) + 1

    def places(stride: int, axis: int) -> tf.Tensor:
        return (
            tf.range(batch.image.shape[1 + axis] // stride, dtype="float32") * stride
            + (stride - 1) / 2
        )

    def bumps(stride: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Each mark's bump is the product of these: [N, marks, rows] and [N, marks, columns]."""
        down, across = (
            tf.exp(-0.5 * ((places(stride, axis) - centres[..., axis, None]) / SPREAD[axis]) ** 2)
            for axis in (0, 1)
        )
        return down * present[..., None], across

    def surprise(target: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(target, logits))

    ink = surprise(tf.cast(batch.ink, tf.float32) / 255, maps.ink)
    nearness = tf.minimum(tf.matmul(*bumps(2), transpose_a=True), 1)
    centre = surprise(nearness, maps.centres)

    owners = tf.cast(batch.owners, tf.int32)
    here = tf.stack(tf.meshgrid(places(2, 0), places(2, 1), indexing="ij"), axis=-1)
    wanted = tf.gather(centres, tf.maximum(owners, 0), batch_dims=1) - here
    misses = tf.abs(maps.offsets - wanted) / OFFSET_UNIT
    offset = tf.reduce_sum(misses * tf.cast(owners >= 0, tf.float32)[..., None])

    # A place is taught each class by how near a centre of that class is, and far from all, NOTHING.
    down, across = bumps(4)
    by_class = down[..., None] * tf.one_hot(names, len(CLASSES))[:, :, None]
    shares = tf.einsum("nmyc,nmx->nyxc", by_class, across)
    far = tf.cast(tf.reduce_sum(shares, axis=-1, keepdims=True) < 0.01, tf.float32)
    shares += 0.1 * far * tf.one_hot(CLASSES.index(NOTHING), len(CLASSES))
    named = -tf.reduce_sum(shares * tf.nn.log_softmax(maps.classes))
    return tf.stack([ink / 60, centre / 8, offset / 40, named / 2.4]) / marks
