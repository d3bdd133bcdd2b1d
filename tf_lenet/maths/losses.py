"""The training losses."""

import tensorflow as tf

from tf_lenet.descriptions.recipe import Loss


def summed_loss(loss: Loss, logits: tf.Tensor, one_hot: tf.Tensor) -> tf.Tensor:
    """The sum over examples, for logits and labels [N, classes]."""
    if loss.label_smoothing:
        one_hot = one_hot * (1 - loss.label_smoothing) + loss.label_smoothing / logits.shape[1]
    if loss.type == "lecun1998":
        # With y = -logits, the paper's y_correct + log(e^-j + sum(e^-y)) is the cross-entropy
        # of one more class, which is never the answer and always lies at distance j.
        logits = tf.pad(logits, [[0, 0], [0, 1]], constant_values=-loss.j)
        one_hot = tf.pad(one_hot, [[0, 0], [0, 1]])
    # The blog takes log(softmax), which can turn NaN. This is the same value, from the logits.
    return tf.reduce_sum(tf.nn.softmax_cross_entropy_with_logits(one_hot, logits))
