"""Muon (Keller Jordan and others, 2024): momentum, made nearly orthogonal before it is applied."""

import numpy as np
import tensorflow as tf

from tf_lenet.descriptions.recipe import Optimizer

# Each round sends every singular value s to a*s + b*s^3 + c*s^5, which drives it towards 1.
A, B, C = 3.4445, -4.7750, 2.0315


def orthogonalise(update: tf.Tensor, rounds: int) -> tf.Tensor:
    """Newton-Schulz rounds on `update`, taken as a matrix [inputs, outputs]."""
    matrix = tf.reshape(update, [-1, update.shape[-1]])
    matrix *= 1 / (tf.sqrt(2 * tf.nn.l2_loss(matrix)) + 1e-7)
    tall = matrix.shape[0] >= matrix.shape[1]
    # A round multiplies the matrix by a polynomial of its small Gram matrix. Keeping only the
    # product of those polynomials touches the large matrix twice in all, not twice a round.
    gram = tf.matmul(matrix, matrix, transpose_a=tall, transpose_b=not tall)
    diagonal = A * np.eye(gram.shape[0], dtype=np.float32)
    product = None
    for rounds_left in reversed(range(rounds)):
        factor = B * gram + C * (gram @ gram) + diagonal
        product = factor if product is None else product @ factor
        if rounds_left:
            gram = factor @ gram @ factor
    return tf.reshape(matrix @ product if tall else product @ matrix, update.shape)


def muon(
    gradient: tf.Tensor, velocity: tf.Tensor, settings: Optimizer
) -> tuple[tf.Tensor, tf.Tensor]:
    """The direction to step against, by Nesterov's rule, and the new velocity."""
    velocity = settings.momentum * velocity + gradient
    return orthogonalise(gradient + settings.momentum * velocity, settings.muon_rounds), velocity
