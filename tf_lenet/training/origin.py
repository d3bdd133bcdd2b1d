"""The model that `--start_from` names: its network, its weights, and what it had been taught."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.record import digest
from tf_lenet.checkpoints.saver import read_variables
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.descriptions.data import NO_DATA, no_data
from tf_lenet.descriptions.recipe import Optimizer, Recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.devices import Device
from tf_lenet.engine_choice import DEFAULT_ENGINE
from tf_lenet.errors import OtherDataError
from tf_lenet.importers.hints import Hints
from tf_lenet.importers.mnist_trial import READS_MNIST, accuracy_on_mnist
from tf_lenet.importers.pixels import AS_STATED
from tf_lenet.importers.sources import Source, name_of
from tf_lenet.loading import model_of
from tf_lenet.maths.update_rules import SLOTS
from tf_lenet.model import Model

# Adam's mean squared gradient of the last bias is near 0.2 for a loss that is summed over 60
# examples, and 3,600 times less for their mean.
SUMMED_LOSS = 3e-3
LONG_AGO = 100_000  # Steps. By then Adam's powers of beta have rounded to 0.


@dataclass(frozen=True)
class Origin:
    model: Model
    name: str
    sha256: str  # Of its weights.
    recipe: Recipe  # How it was trained, as far as that is known, with its own layers.
    optimizer_state: Arrays  # The slots and the step that `recipe` would go on from, or nothing.


def open_origin(
    source: Source | Model, device: Device, hints: dict[str, Any], given: Recipe | None
) -> Origin:
    """TensorFlow has started. `hints` are `load`'s, for somebody else's model."""
    model = source if isinstance(source, Model) else _loaded(source, device, hints, given)
    weights = model.engine.get_state()
    recipe = replace(load_recipe("blog"), name="imported", description="", dataset=model.data.name)
    state: Arrays = {}
    if record := model.record:
        recipe, state = record.settings, model.optimizer_state
    elif isinstance(source, VerifiedCheckpoint) and model.data.name != NO_DATA:
        state = _adam_state(read_variables(source), model)
        last_bias = state.get(f"{model.architecture.trainable_weights[-1].name}/Adam_1")
        if last_bias is not None:
            seen = 1 - Optimizer().beta2 ** int(state["step"])
            summed = last_bias.mean() / seen > SUMMED_LOSS
            recipe = replace(
                recipe, loss=replace(recipe.loss, reduction="sum" if summed else "mean")
            )
    if not record:
        recipe = replace(recipe, layers=model.architecture.layers)
    everything = b"".join(weights[weight.name].tobytes() for weight in model.architecture.weights)
    return Origin(model, name_of(source), digest(everything), recipe, state)


def _loaded(source: Source, device: Device, given: dict[str, Any], recipe: Recipe | None) -> Model:
    """Somebody else's model is taken to be of MNIST if it reads that."""
    has_only_weights = isinstance(source, VerifiedCheckpoint) and not (
        source.record or ".meta" in source.files
    )
    hints = Hints(
        recipe if has_only_weights else None,
        given["pixels"] or AS_STATED,
        None,
        None,
        given["copy"],
        given["keep_prob"],
        True,
    )
    hints.check(source)
    try:
        model = model_of(source, hints, DEFAULT_ENGINE, device)
    except OtherDataError:
        return model_of(source, dataclasses.replace(hints, dataset=NO_DATA), DEFAULT_ENGINE, device)
    if (
        not model.record
        and model.data.name == "mnist"
        and accuracy_on_mnist(model.engine) < READS_MNIST
    ):
        model.data = no_data(model.architecture)
    return model


def _adam_state(variables: Arrays, model: Model) -> Arrays:
    """TensorFlow 1's slots, if every weight has them and was taken over as it stood."""
    state = {}
    for weight in model.architecture.trainable_weights:
        name, ours = model.origins.get(weight.name, ""), model.weights[weight.name]
        if name not in variables or not np.array_equal(variables[name].ravel(), ours.ravel()):
            return {}
        for slot in SLOTS["adam"]:
            if f"{name}/{slot}" not in variables:
                return {}
            state[f"{weight.name}/{slot}"] = (
                variables[f"{name}/{slot}"].reshape(ours.shape).astype("f4")
            )
    # It stores no step count, but each beta to the power of the next step.
    powers = [float(value) for name, value in variables.items() if "beta2_power" in name]
    power = min(powers, default=1)
    steps = round(math.log(power, Optimizer().beta2)) - 1 if power > 0 else LONG_AGO
    has_last_bias = model.architecture.trainable_weights[-1].role == "bias"
    return state | {"step": np.array(steps, np.int64)} if steps > 0 and has_last_bias else {}
