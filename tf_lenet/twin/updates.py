"""The optimiser's half of a training step, with Keras's own Adam and SGD."""

import keras
import tensorflow as tf

from tf_lenet.arrays import Array
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Optimizer
from tf_lenet.engine.towers import BatchResult
from tf_lenet.maths.muon import muon
from tf_lenet.maths.update_rules import SLOTS, Rule, decayed_weights, peak_rate, update_rules


class Muon(keras.Optimizer):
    """Keras has a Muon of its own, which scales its steps in another way."""

    def __init__(self, settings: Optimizer) -> None:
        super().__init__(learning_rate=0.0)
        self.settings = settings

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.velocities = self.add_optimizer_variables(variables, "velocity")

    def update_step(self, gradient: tf.Tensor, variable: keras.Variable, rate: tf.Tensor) -> None:
        slot = self.velocities[self._get_variable_index(variable)]
        direction, velocity = muon(gradient, slot.value, self.settings)
        self.assign(slot, velocity)
        self.assign_sub(variable, rate * direction)


class Updates:
    """One Keras optimiser for each rule in use, and their slots under the shared names."""

    def __init__(
        self, architecture: Architecture, settings: Optimizer, weights: dict[str, keras.Variable]
    ) -> None:
        self._settings, self._weights = settings, weights
        self._decayed = decayed_weights(architecture, settings)
        self._groups: dict[Rule, tuple[keras.Optimizer, list[str]]] = {}
        self.state: dict[str, keras.Variable] = {}
        rules = update_rules(architecture, settings)
        for rule in sorted(set(rules.values())):
            names = [name for name in rules if rules[name] == rule]
            optimizer = make_optimizer(rule, settings)
            optimizer.build([weights[name] for name in names])
            self._groups[rule] = optimizer, names
            # Keras lists the step, the learning rate, and then the slots weight by weight.
            self.state["step"], _, *slots = optimizer.variables
            slot_names = [f"{name}/{slot}" for name in names for slot in SLOTS[rule]]
            self.state |= zip(slot_names, slots, strict=True)

    def set_step(self, step: Array) -> None:
        for optimizer, _ in self._groups.values():
            optimizer.iterations.assign(step)

    def apply(self, batch: BatchResult, rate_factor: tf.Tensor) -> None:
        for name, value in batch.statistics.items():
            self._weights[name].assign(value)
        for rule, (optimizer, names) in self._groups.items():
            optimizer.learning_rate = rate = rate_factor * peak_rate(self._settings, rule)
            for weight in (self._weights[name] for name in names if name in self._decayed):
                weight.assign(weight * (1 - rate * self._settings.weight_decay))
            optimizer.apply([batch.gradients[name] for name in names])


def make_optimizer(rule: Rule, settings: Optimizer) -> keras.Optimizer:
    if rule == "adam":
        # Keras's own epsilon would be 1e-7.
        return keras.optimizers.Adam(0.0, settings.beta1, settings.beta2, settings.epsilon)
    if rule == "muon":
        return Muon(settings)
    return keras.optimizers.SGD(0.0, settings.momentum)
