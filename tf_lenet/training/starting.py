"""`--start_from`: what a run keeps of another model, and how it trains on from there."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array, Arrays
from tf_lenet.checkpoints.record import Start
from tf_lenet.datasets import evidence, sources
from tf_lenet.datasets.classes import matched_classes
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.splitting import stratified_sample
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, with_kind
from tf_lenet.descriptions.idle_settings import refuse_idle_settings
from tf_lenet.descriptions.layers import Conv, Dense, Layer, Rbf
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe, only_changes
from tf_lenet.devices import Device
from tf_lenet.errors import LenetError
from tf_lenet.importers.sources import Source
from tf_lenet.maths import metrics
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.maths.update_rules import fresh_slots
from tf_lenet.model import Model
from tf_lenet.options import option
from tf_lenet.training.origin import Origin, open_origin
from tf_lenet.training.runs import NewRun, Request, rehearsal_of

SMALL_SET = 5000  # Training rows. Fewer than this would make the network forget what it knew...
TINY_SET = 500  # ...and of fewer than this, none can be spared for validation.
PASSES = 8


def run_from(
    source: Source | Model, hints: dict[str, Any], request: Request, device: Device
) -> tuple[NewRun, Dataset]:
    given, changes = None, request.changes
    if isinstance(request.recipe, dict) and only_changes(request.recipe):
        changes = request.recipe | changes
    elif request.recipe is not None:
        given = load_recipe(request.recipe)
    origin = open_origin(source, device, hints, given)
    model = origin.model
    data, is_same = _data(origin, request)
    kept_classes = is_same
    if not is_same and (class_map := _known_classes(model, data)) is not None:
        data, kept_classes = sources.relabelled(data, model.data.class_names, class_map), True
    if not kept_classes and len(np.unique(data.train_labels)) < 2:
        raise LenetError(f"The data has one class, which {origin.name} lacks. Training needs two.")

    layers, renewed = origin.recipe.layers, set[str]()
    if not kept_classes:
        layers, renewed = _with_new_last_layer(layers, data.info.classes)
    settings = given or (
        origin.recipe if is_same else _fine_tuning(origin.recipe, data, kept_classes)
    )
    as_written = replace(settings, layers=layers)
    recipe = change_recipe(as_written, changes)
    refuse_idle_settings([as_written, recipe], data.info)
    if kept_classes and recipe.start != as_written.start:
        raise LenetError("`start` would have no effect: all the weights are the model's.")
    architecture = recipe.architecture(data.info.image_shape, data.info.classes, is_new=False)
    run = request.run_of(as_written, recipe)
    state = _weights(origin, architecture, recipe, renewed, run.seed)

    then = origin.recipe
    goes_on = (
        is_same
        and (then.optimizer.type, then.loss.reduction)
        == (recipe.optimizer.type, recipe.loss.reduction)
        and origin.optimizer_state.keys() == fresh_slots(architecture, recipe.optimizer).keys()
    )
    state |= origin.optimizer_state if goes_on else {}
    is_small = kept_classes and not is_same and len(data.train_labels) < SMALL_SET
    rehearsed = _data_to_rehearse(origin) if is_small else None
    start = Start(
        source=origin.name,
        sha256=origin.sha256,
        kept_last_layer=kept_classes,
        optimizer_steps=int(state.get("step", 0)),
        rehearsed=rehearsed.info if rehearsed else None,
    )
    notes = [*data.notes, *_explanation(start, is_small)]
    if kept_classes:
        scores = metrics.score(
            model.engine.logits(data.test_images), data.test_labels, len(data.unread_tests)
        )
        notes.append(f"Before training, its accuracy on the test part is {scores['accuracy']:.4f}")
    if given and given.layers != origin.recipe.layers:
        notes.append(
            f"Of {given.name}, only the training settings are used: the network is the model's."
        )
    mix = rehearsal_of(rehearsed) if rehearsed else None
    run = dataclasses.replace(run, start=start, state=state, mix=mix)
    return run, dataclasses.replace(data, notes=tuple(notes))


def _data(origin: Origin, request: Request) -> tuple[Dataset, bool]:
    """The data to train on, and whether it is what the model was trained on."""
    model, wishes = origin.model, request.wishes
    if wishes.size not in (None, model.data.image_shape[:2]):
        raise LenetError(f"{option('image_size')} cannot change the input of {origin.name}.")
    if request.dataset is None and request.data_dir is None:
        if model.data.name == NO_DATA:
            raise LenetError(
                f"{origin.name} does not say what it was trained on. Give {option('dataset')}."
            )
        data = model.dataset()
        info = with_kind(data.info, wishes.kind) if wishes.kind else data.info
        return dataclasses.replace(data, info=info), info.fingerprint == model.data.fingerprint
    data = sources.load_dataset(
        request.dataset, request.data_dir, Wishes(wishes.kind, None, model.data)
    )
    if data.info.fingerprint != model.data.fingerprint:
        return data, False
    if model.data.class_map:
        data = sources.relabelled(data, model.data.class_names, np.array(model.data.class_map))
    # The same rows are held out as before, or it would be scored on some that it has learned.
    return dataclasses.replace(data, info=replace(data.info, held_out=model.data.held_out)), True


def _known_classes(model: Model, data: Dataset) -> Array | None:
    """The model's class for each of the data's, if it has them all."""
    names, is_digits = data.info.class_names, data.info.kind == "digits"
    if model.data.name != NO_DATA and (model.data.preparation == "digits") != is_digits:
        return None
    try:
        class_map = matched_classes(
            names, np.concatenate([data.train_labels, data.test_labels]), model.data
        )
    except LenetError:
        return None
    if (is_digits and model.data.preparation == "digits") or not all(
        name.isdecimal() for name in names
    ):
        return class_map
    # A number may stand for anything, so the model must show that it knows what for.
    rows = stratified_sample(data.train_labels, 500, spare=0)
    truths = class_map[data.train_labels[rows]]
    recall = evidence.mean_recall(
        model.engine.logits(data.train_images[rows]).argmax(axis=1), truths
    )
    return class_map if evidence.is_enough(recall, len(np.unique(truths))) else None


def _with_new_last_layer(
    layers: tuple[Layer, ...], classes: int
) -> tuple[tuple[Layer, ...], set[str]]:
    """Also the names of that layer and of those after it, whose weights start afresh."""
    place = max(i for i, layer in enumerate(layers) if isinstance(layer, Conv | Dense | Rbf))
    match last := layers[place]:
        case Conv():
            new: Layer = replace(last, filters=classes, connections=())
        case Dense():
            new = replace(last, units="classes")
        case _:  # Its bitmaps are of digits.
            new = Dense(name=last.name)
    return (*layers[:place], new, *layers[place + 1 :]), {layer.name for layer in layers[place:]}


def _fine_tuning(before: Recipe, data: Dataset, kept_classes: bool) -> Recipe:
    recipe, rows = load_recipe("fine_tune"), len(data.train_labels)
    keeps_loss = before.loss.type != "cross_entropy" and kept_classes
    return replace(
        recipe,
        description="",
        steps=max(recipe.steps or 0, math.ceil(PASSES * rows / recipe.batch_size)),
        validation=recipe.validation if rows >= TINY_SET else 0,
        loss=replace(before.loss, reduction="mean") if keeps_loss else recipe.loss,
    )


def _weights(
    origin: Origin, architecture: Architecture, recipe: Recipe, renewed: set[str], seed: int
) -> Arrays:
    old, weights = (
        origin.model.engine.get_state(),
        initial_weights(architecture, recipe.start, seed),
    )
    for shaped in architecture.shaped_layers:
        for weight in shaped.weights if shaped.layer.name not in renewed else ():
            if weight.name not in old or old[weight.name].shape != weight.shape:
                raise LenetError(
                    f"With these changes, layer {shaped.layer.name} no longer fits the weights of"
                    f" {origin.name}. Leave out the changes, or {option('start_from')}."
                )
            weights[weight.name] = old[weight.name]
    return weights


def _data_to_rehearse(origin: Origin) -> Dataset | None:
    """What the model first learned from, if that is at hand with no download."""
    model = origin.model
    start = model.record.start if model.record else None
    info = start.rehearsed if start and start.rehearsed else model.data
    if info.name != NO_DATA and not sources.needs_tensorflow(info.name, info.folder):
        with contextlib.suppress(LenetError):
            return sources.load_again(info)
    return None


def _explanation(start: Start, is_small: bool) -> list[str]:
    last = "its last layer" if start.kept_last_layer else "a new last layer for these classes"
    optimizer = (
        f"its optimiser's state after {start.optimizer_steps:,} steps"
        if start.optimizer_steps
        else "a fresh optimiser"
    )
    lines = [f"Starting from {start.source}, with {last} and {optimizer}."]
    if start.rehearsed:
        lines.append(
            f"The set is small, so rows of {start.rehearsed.name} are mixed in, to keep that too."
        )
    elif is_small:
        lines.append(
            "The model's own data is not at hand to mix in, so it may forget some of that."
        )
    return lines
