"""Many training steps as one loop inside the graph.

A LeNet step is so small that calling it from Python, and copying its inputs and results to and from
a GPU, would cost more than its arithmetic. So a whole stretch's plan goes in at once.
"""

from collections.abc import Callable

import tensorflow as tf

from tf_lenet.engine.towers import BatchResult, Tensors


def run_stretch(
    one_step: Callable[[Tensors], BatchResult], plan: Tensors, trainable: Tensors
) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
    """Gives the losses [steps], the logits [steps, batch, classes], and the last gradients.

    `one_step` takes one step's share of the plan, and updates the weights.
    """
    count = tf.shape(plan["rate"])[0]

    def body(
        index: tf.Tensor, losses: tf.TensorArray, logits: tf.TensorArray, _: Tensors
    ) -> tuple[tf.Tensor, tf.TensorArray, tf.TensorArray, Tensors]:
        batch = one_step({name: value[index] for name, value in plan.items()})
        losses, logits = losses.write(index, batch.loss), logits.write(index, batch.logits)
        return index + 1, losses, logits, batch.gradients

    start = (
        0,
        tf.TensorArray(tf.float32, count),
        tf.TensorArray(tf.float32, count),
        {name: tf.zeros(variable.shape) for name, variable in trainable.items()},
    )
    # Each step needs the weights that the one before it leaves, so none may start early.
    _, losses, logits, gradients = tf.while_loop(
        lambda index, *_: index < count, body, start, parallel_iterations=1
    )
    return losses.stack(), logits.stack(), gradients
