"""`parity`: the v1 engine against the Keras twin, forward and through 20 optimiser steps."""

import collections
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array, Arrays
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import no_data
from tf_lenet.descriptions.recipe import Recipe, Schedule
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.devices import Device
from tf_lenet.engine.interface import Engine
from tf_lenet.engine.plan import Planner
from tf_lenet.engine.tower_count import choose_towers
from tf_lenet.engine_choice import make_engine
from tf_lenet.maths.update_rules import peak_rate, update_rules

STEPS = 20
LAYER_IMAGES = 64
# Rounding can change which value is a window's maximum, or which side of 0 a ReLU's input is on,
# and then the gradients really differ. In a larger batch, that happens at nearly every step.
MAX_BATCH = 60

# Each is a share of the tensor's largest value; see docs/parity.md.
FORWARD_TOLERANCE = 1e-5
LOSS_TOLERANCE = 1e-5
GRADIENT_TOLERANCE = 1e-4
UPDATE_TOLERANCE = 1e-2  # A share of the learning rate.
# A gradient below this share of the step's largest is mostly rounding error, so it is measured
# against that share and not against itself. One example is a bias just before a batch norm, whose
# true gradient is 0.
GRADIENT_FLOOR = 1e-2


class Check(NamedTuple):
    name: str
    difference: float  # The median, where there is one for each step.
    worst: float
    tolerance: float

    @property
    def ok(self) -> bool:
        return self.difference <= self.tolerance


def parity(
    architecture: Architecture,
    weights: Arrays,
    recipe: Recipe | None,
    data: Dataset | None,
    device: Device,
) -> dict[str, Any]:
    """Compares the engines' outputs, losses, gradients and updates, from the same weights.

    With no recipe, the network is trained with the blog's settings. With no data, it is given
    noise.
    """
    recipe = parity_recipe(recipe or load_recipe("blog"))
    v1, twin = (make_engine(name, architecture, weights, device) for name in ("v1", "keras"))
    data = data or _noise(architecture)
    checks = compare_forward(v1, twin, data)
    towers = choose_towers(recipe, architecture, device)
    planner = Planner(recipe, architecture, data, seed=0)
    for engine in v1, twin:
        engine.start_training(recipe, planner.images, planner.labels, towers)
    checks += compare_steps(v1, twin, planner)
    return {
        "ok": all(check.ok for check in checks),
        "checks": [check._asdict() | {"ok": check.ok} for check in checks],
    }


def parity_recipe(recipe: Recipe) -> Recipe:
    """The recipe at its peak rate throughout. Warm-up steps are too small to show a difference."""
    return replace(recipe, batch_size=min(recipe.batch_size, MAX_BATCH), schedule=Schedule())


def compare_forward(v1: Engine, twin: Engine, data: Dataset) -> list[Check]:
    ours, theirs = (engine.activations(data.test_images[:LAYER_IMAGES]) for engine in (v1, twin))
    pairs = {f"layer {name}": (ours[name], theirs[name]) for name in ours}
    pairs["test set logits"] = v1.logits(data.test_images), twin.logits(data.test_images)
    differences = {name: _gap(a, b) / max(_largest(a), 1) for name, (a, b) in pairs.items()}
    return [Check(name, gap, gap, FORWARD_TOLERANCE) for name, gap in differences.items()]


def compare_steps(v1: Engine, twin: Engine, planner: Planner) -> list[Check]:
    """Compares one training step at a time.

    Before each, the twin is given v1's state. Otherwise their rounding errors would grow from step
    to step, and two correct engines would drift apart.
    """
    recipe = planner.recipe
    rules = update_rules(v1.architecture, recipe.optimizer)
    gaps: dict[tuple[str, float], list[float]] = collections.defaultdict(list)
    for step in range(STEPS):
        twin.set_state(v1.get_state())
        plan = planner.plan(step, 1)
        ours, theirs = v1.run_steps(plan, gradients=True), twin.run_steps(plan, gradients=True)
        loss_gap = _gap(ours.losses, theirs.losses) / max(_largest(ours.losses), 1)
        gaps["loss", LOSS_TOLERANCE].append(loss_gap)

        floor = GRADIENT_FLOOR * max(*map(_largest, ours.gradients.values()), 1e-30)
        for name, gradient in ours.gradients.items():
            gap = _gap(gradient, theirs.gradients[name]) / max(_largest(gradient), floor)
            gaps[f"gradient {name}", GRADIENT_TOLERANCE].append(gap)

        our_state, their_state = v1.get_state(), twin.get_state()
        for weight in v1.architecture.weights:
            name = weight.name
            if weight.trainable:
                settled = _settled(ours.gradients, theirs.gradients, name)
                gap = _gap(our_state[name] * settled, their_state[name] * settled)
                gap /= peak_rate(recipe.optimizer, rules[name])
                gaps[f"update {name}", UPDATE_TOLERANCE].append(gap)
            else:
                gap = _gap(our_state[name], their_state[name]) / max(_largest(our_state[name]), 1)
                gaps[f"update {name}", FORWARD_TOLERANCE].append(gap)
    return [
        Check(name, float(np.median(values)), float(np.max(values)), tolerance)
        for (name, tolerance), values in gaps.items()
    ]


def _settled(ours: Arrays, theirs: Arrays, name: str) -> Array:
    """A mask of the entries where the engines' gradients agree to 1%.

    The other entries are mostly rounding error. Adam divides a gradient by its own size, which
    turns such an error into a full step, so their updates cannot be compared.
    """
    return np.abs(ours[name] - theirs[name]) <= 1e-2 * np.abs(ours[name])


def _gap(ours: Array, theirs: Array) -> float:
    return _largest(ours - theirs)


def _largest(array: Array) -> float:
    return float(np.abs(array).max())


def _noise(architecture: Architecture) -> Dataset:
    random, count = np.random.default_rng(0), STEPS * MAX_BATCH
    images = random.integers(0, 256, (count, *architecture.input_shape), np.uint8)
    labels = random.integers(0, architecture.classes, count)
    return Dataset(no_data(architecture), images, labels, images, labels)
