"""The optimiser's half of a training step, with the fused ops of TensorFlow 1's optimisers."""

import tensorflow.compat.v1 as tf

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Optimizer
from tf_lenet.engine.towers import BatchResult
from tf_lenet.maths.muon import muon
from tf_lenet.maths.update_rules import SLOTS, decayed_weights, peak_rate, update_rules


def apply_updates(
    architecture: Architecture,
    optimizer: Optimizer,
    state: dict[str, tf.Variable],
    batch: BatchResult,
    rate_factor: tf.Tensor,
) -> list[tf.Operation]:
    rules = update_rules(architecture, optimizer)
    decayed = decayed_weights(architecture, optimizer)
    rates = {rule: rate_factor * peak_rate(optimizer, rule) for rule in sorted(set(rules.values()))}
    step = tf.cast(state["step"].assign_add(1), tf.float32)
    beta1, beta2, epsilon = map(tf.constant, (optimizer.beta1, optimizer.beta2, optimizer.epsilon))
    # Adam's averages start at 0. It corrects for that with these (Kingma and Ba, 2015).
    beta1_power, beta2_power = beta1**step, beta2**step
    # The graph says nothing about order unless told to. No weight may change while any tower
    # still reads it, or seeded runs would differ.
    finished = tf.group(batch.gradients, batch.statistics)

    with tf.control_dependencies([finished]):
        updates = [state[name].assign(value) for name, value in batch.statistics.items()]
    for weight in architecture.trainable_weights:
        rule = rules[weight.name]
        variable, gradient, rate = state[weight.name], batch.gradients[weight.name], rates[rule]
        slots = [state[f"{weight.name}/{slot}"] for slot in SLOTS[rule]]
        ready = finished
        if weight.name in decayed:  # The weight shrinks first, and then takes its step.
            with tf.control_dependencies([finished]):
                ready = variable.assign(variable * (1 - rate * optimizer.weight_decay))
        if rule == "muon":
            gradient, velocity = muon(gradient, slots[0], optimizer)
            updates.append(slots[0].assign(velocity))
        with tf.control_dependencies([ready]):
            if rule == "adam":
                update = tf.raw_ops.ResourceApplyAdam(
                    var=variable.handle, m=slots[0].handle, v=slots[1].handle, grad=gradient,
                    lr=rate, beta1=beta1, beta2=beta2, epsilon=epsilon,
                    beta1_power=beta1_power, beta2_power=beta2_power,
                )  # fmt: skip
            elif rule == "momentum":
                update = tf.raw_ops.ResourceApplyKerasMomentum(
                    var=variable.handle, accum=slots[0].handle, grad=gradient,
                    lr=rate, momentum=optimizer.momentum,
                )  # fmt: skip
            else:
                update = variable.assign_sub(rate * gradient)
        updates.append(update)
    return [*updates, step]
