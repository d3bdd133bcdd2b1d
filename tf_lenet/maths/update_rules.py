"""Which rule updates each weight, at what rate, and what the rule remembers between steps."""

from typing import Literal

import numpy as np

from tf_lenet.arrays import Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Optimizer

Rule = Literal["adam", "sgd", "momentum", "muon"]

# A slot is an array of a weight's shape that a rule keeps between steps. Adam (Kingma and Ba 2015)
# keeps running means of the gradient and of its square, here under the names that TensorFlow 1
# gives them in a checkpoint.
SLOTS: dict[Rule, tuple[str, ...]] = {
    "adam": ("Adam", "Adam_1"),
    "sgd": (),
    "momentum": ("Velocity",),
    "muon": ("Muon",),
}


def update_rules(architecture: Architecture, optimizer: Optimizer) -> dict[str, Rule]:
    """The rule for each trainable weight. Muon takes every matrix but the last; Adam the rest."""
    weights = architecture.trainable_weights
    if optimizer.type == "sgd" and optimizer.momentum:
        return {weight.name: "momentum" for weight in weights}
    if optimizer.type != "muon":
        return {weight.name: optimizer.type for weight in weights}
    hidden = [weight.name for weight in weights if len(weight.shape) > 1][:-1]
    return {weight.name: "muon" if weight.name in hidden else "adam" for weight in weights}


def peak_rate(optimizer: Optimizer, rule: Rule) -> float:
    """The rule's learning rate at the top of the schedule. Beside Muon, Adam has its own."""
    beside_muon = optimizer.type == "muon" and rule == "adam"
    return optimizer.adam_learning_rate if beside_muon else optimizer.learning_rate


def decayed_weights(architecture: Architecture, optimizer: Optimizer) -> list[str]:
    """The kernels that shrink by rate * weight_decay at each step: with Muon, only its own.

    This is decoupled weight decay (Loshchilov and Hutter 2019). It shrinks the weights directly,
    because a penalty in the loss would be rescaled by Adam or Muon with the rest of the gradient.
    """
    rules = update_rules(architecture, optimizer)
    return [
        weight.name
        for weight in architecture.trainable_weights
        if optimizer.weight_decay and len(weight.shape) > 1
        if optimizer.type != "muon" or rules[weight.name] == "muon"
    ]


def fresh_slots(architecture: Architecture, optimizer: Optimizer) -> Arrays:
    """The optimiser's part of the state, before any step."""
    rules = update_rules(architecture, optimizer)
    return {"step": np.array(0, np.int64)} | {
        f"{weight.name}/{slot}": np.zeros(weight.shape, np.float32)
        for weight in architecture.trainable_weights
        for slot in SLOTS[rules[weight.name]]
    }
