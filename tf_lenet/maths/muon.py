"""Muon: momentum, made nearly orthogonal before it is applied.

A few directions usually dominate a weight matrix's gradient. Muon moves all of the update's
singular values towards 1, so that the weak directions are learnt as well. See Keller Jordan and
others (2024), "Muon: An optimizer for hidden layers in neural networks".
"""

import numpy as np
import tensorflow as tf

from tf_lenet.descriptions.recipe import Optimizer

# Each round sends every singular value s to A*s + B*s^3 + C*s^5. Jordan tuned these for a steep
# slope at 0, so that small values grow 3.4 times a round and few rounds are needed. The price is
# that the values never settle on 1, but wander between about 0.7 and 1.2, which trains as well.
A, B, C = 3.4445, -4.7750, 2.0315


def orthogonalise(update: tf.Tensor, rounds: int) -> tf.Tensor:
    """Evens out the singular values of `update`, taken as a matrix [inputs, outputs].

    This is the Newton-Schulz iteration. It needs only matrix products, which cost far less than a
    singular value decomposition.
    """
    matrix = tf.reshape(update, [-1, update.shape[-1]])
    # Divide by the Frobenius norm (l2_loss is half the sum of squares), so that no singular value
    # starts above 1.
    matrix *= 1 / (tf.sqrt(2 * tf.nn.l2_loss(matrix)) + 1e-7)
    tall = matrix.shape[0] >= matrix.shape[1]
    # For a tall matrix X, a round is X = X (A I + B G + C G G), where G = X^T X is its Gram matrix.
    # G is small, and the next G follows from it without X. So the rounds' factors are multiplied
    # together first, and the large X is used twice in all, not twice a round. A wide X is the
    # mirror image of this.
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
    """Returns the direction to subtract from the weight, and the new velocity.

    This is Nesterov momentum: the direction looks one step further along the new velocity.
    """
    velocity = settings.momentum * velocity + gradient
    return orthogonalise(gradient + settings.momentum * velocity, settings.muon_rounds), velocity
