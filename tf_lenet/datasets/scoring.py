"""Makes a `Dataset` of people's own data for a model that exists, to score it on."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tf_lenet.datasets.classes import matched_classes
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes, decide_kind, like_model, with_images_described
from tf_lenet.datasets.examples import (
    ALL,
    TEST,
    TRAIN,
    VALIDATION,
    Examples,
)
from tf_lenet.datasets.parts import about_unread, bare_info, check_any_read, read_part
from tf_lenet.descriptions.data import MNIST_SHAPE, DataInfo, numbered
from tf_lenet.options import option


def for_scoring(examples: Examples, model: DataInfo, test_only: bool) -> Dataset:
    """The test part, or all of it, with the model's classes and prepared as its data was."""
    scored = next(part for part in (TEST, VALIDATION, ALL, TRAIN) if part in examples.parts)
    used = [scored] if test_only or TRAIN not in examples.parts else [TRAIN, scored]
    info = like_model(bare_info(examples), examples.parts[scored].images, model)
    info = replace(info, class_names=model.class_names, kind=model.kind, held_out="a_tenth")
    labels = np.concatenate([examples.parts[part].labels for part in used])
    classes = matched_classes(examples.class_names, labels, info)
    read = [read_part(examples.parts[part], info, classes) for part in used]
    (train, _, _), (test, unread, _) = read[0], read[-1]
    notes = [*examples.notes, *about_unread(unread, "count as wrong")]
    if scored == VALIDATION:
        notes.append("It has no test part, so its validation part is scored.")
    if info.prepared and not examples.parts[scored].is_of_files:
        notes.append("Its images are unlike the model's data, so each is prepared as a picture is.")
    if scored in (ALL, TRAIN) and _was_trained_on(examples, model):
        notes.append(
            "This scores all of it, with the examples that the model was trained on. Leave out"
            f" {option('dataset')} to score only those that were held out."
        )
    check_any_read(test, unread, examples)
    return Dataset(info, *train, *test, unread_tests=tuple(unread), notes=tuple(notes))


def for_unknown_model(examples: Examples, bare: DataInfo) -> Dataset:
    """For somebody else's model, which is taken to be of this data. `bare` has only its sizes."""
    part = next(iter(examples.parts.values()))
    kind, _ = decide_kind(part, examples.class_names, Wishes())
    info = replace(bare_info(examples), kind=kind)
    # Its script may have padded them, which the importer allows for.
    margins = np.subtract(
        bare.image_shape, MNIST_SHAPE if part.is_of_files else part.images.shape[1:]
    )
    is_padded = (
        (kind == "digits" or not part.is_of_files)
        and margins[2] == 0
        and 0 <= margins[0] == margins[1] <= 8
    )
    shape = tuple(np.subtract(bare.image_shape, margins * is_padded).tolist())
    info, _ = with_images_described(info, part, Wishes(model=replace(bare, image_shape=shape)))
    are_numbers = all(name.isdecimal() for name in examples.class_names)
    if are_numbers or bare.class_names != numbered(bare.classes):
        info = replace(info, class_names=bare.class_names)
    return for_scoring(examples, info, test_only=False)


def _was_trained_on(examples: Examples, model: DataInfo) -> bool:
    if not (examples.path and model.folder and model.fingerprint):
        return False
    path, own = Path(examples.path), Path(model.folder)
    return path == own or (path.parent == own and "train" in path.name.lower())
