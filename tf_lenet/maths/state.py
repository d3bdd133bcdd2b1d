"""A run's state, as arrays by name: the weights, each one's optimiser slots, and "step"."""

from typing import Literal

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Weight
from tf_lenet.descriptions.recipe import Optimizer, Start, checked_seed

Rule = Literal["adam", "sgd", "momentum", "muon"]

# Adam's two have the names that TensorFlow 1 gives them in a checkpoint.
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
    beside_muon = optimizer.type == "muon" and rule == "adam"
    return optimizer.adam_learning_rate if beside_muon else optimizer.learning_rate


def decayed_weights(architecture: Architecture, optimizer: Optimizer) -> list[str]:
    """The matrices that shrink by rate * weight_decay at each step: with Muon, only its own."""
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


def initial_weights(architecture: Architecture, start: Start, seed: int) -> Arrays:
    random = np.random.default_rng(checked_seed(seed))

    def draw(weight: Weight) -> Array:
        distribution, size = start.distribution(weight)
        if distribution == "constant":
            return np.full(weight.shape, size)
        if distribution == "uniform":
            return random.uniform(-size, size, weight.shape)
        values = random.standard_normal(weight.shape)
        while distribution == "truncated_normal" and (far := np.abs(values) > 2).any():
            values[far] = random.standard_normal(far.sum())
        return values * size

    return {weight.name: draw(weight).astype(np.float32) for weight in architecture.weights}
