"""The training losses."""

import tensorflow as tf

from tf_lenet.descriptions.recipe import Loss


def summed_loss(loss: Loss, logits: tf.Tensor, one_hot: tf.Tensor) -> tf.Tensor:
    """The sum over examples, for logits and labels [N, classes]."""
    if loss.label_smoothing:
        # Label smoothing (Szegedy and others 2016) spreads a little of each label over all the
        # classes, so that the network gains nothing by growing ever more certain.
        one_hot = one_hot * (1 - loss.label_smoothing) + loss.label_smoothing / logits.shape[1]
    if loss.type == "lecun1998":
        # The loss of LeCun and others (1998) is y_correct + log(e^-j + sum(e^-y)), where y =
        # -logits are the distances to the digits' bitmaps. That equals the cross-entropy with one
        # more class, which is never the answer and always lies at distance j.
        logits = tf.pad(logits, [[0, 0], [0, 1]], constant_values=-loss.j)
        one_hot = tf.pad(one_hot, [[0, 0], [0, 1]])
    # The blog takes log(softmax), which gives NaN once a probability rounds to 0. This op computes
    # the same value straight from the logits, and stays finite.
    return tf.reduce_sum(tf.nn.softmax_cross_entropy_with_logits(one_hot, logits))
