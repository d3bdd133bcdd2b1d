"""The ways to get a `Dataset`: to train on, to score a model on, and as a run had it."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from tf_lenet.arrays import Array
from tf_lenet.datasets import own, published, scoring
from tf_lenet.datasets.catalogue import FINGERPRINTS, describe
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.examples import TEST, TRAIN, Examples, Part
from tf_lenet.datasets.locating import (
    DataSource,
    Folder,
    Location,
    is_own_name,
    is_users_own,
    locate,
    read_own,
)
from tf_lenet.descriptions.data import NO_DATA, DataInfo, numbered
from tf_lenet.errors import LenetError, OtherDataError
from tf_lenet.options import option

NO_WISHES = Wishes()


def load_dataset(
    dataset: DataSource | None, folder: Folder | None = None, wishes: Wishes = NO_WISHES
) -> Dataset:
    """With a folder, `dataset` may be None: the files then say what they are."""
    return load_from(locate(dataset, folder), wishes)


def load_from(place: Location, wishes: Wishes) -> Dataset:
    if place.own is None:
        if place.name and (place.name == NO_DATA or is_own_name(place.name)):
            raise LenetError(
                f"{place.name} is no data that can be loaded. Give its path as {option('dataset')}."
            )
        data = published.load(place.name, place.idx_folder, wishes)
        return dataclasses.replace(data, notes=(*place.notes, *data.notes))
    examples = read_own(place.own)
    known = _published_as(examples)
    if known == "mnist":
        data = published.load(known, None, wishes)
        return dataclasses.replace(data, notes=("These images are MNIST's.", *data.notes))
    if known:
        examples.class_names = describe(known).class_names
        wishes = dataclasses.replace(wishes, kind=wishes.kind or describe(known).kind)
    return own.for_training(examples, wishes)


def load_again(info: DataInfo, moved_to: DataSource | None = None) -> Dataset:
    """The very data that a run was trained on, read as it was then, from there or elsewhere."""
    if not is_own_name(info.name):
        if isinstance(moved_to, tuple | list) or (moved_to and Path(moved_to).is_file()):
            if load_dataset(moved_to).info.fingerprint != info.fingerprint:
                raise OtherDataError(f"That is not the data of this run, {info.name}.")
            moved_to = None
        return published.load_again(info, stored_folder(info, moved_to))
    source = moved_to or stored_folder(info, None)
    if source is None:
        raise LenetError(
            "The run was trained on arrays, which it does not keep."
            f" Give them, or other data, as {option('dataset')}."
        )
    examples = read_own(
        source if isinstance(source, tuple | list) else Path(source).expanduser().absolute()
    )
    if len(examples.class_names) == (len(info.class_map) or info.classes):
        data = own.as_before(examples, info)
        if data.info.fingerprint == info.fingerprint:
            return data
    raise OtherDataError(
        f"{examples.path or 'These arrays'} does not hold the data of this run, {info.name}, as it"
        f" was. `evaluate` scores it as it is now if given it as {option('dataset')}."
    )


def load_for_model(
    model: DataInfo, dataset: DataSource | None, folder: Folder | None, test_only: bool = False
) -> Dataset:
    """The model's own data unless other is given. With `test_only`, training rows may be absent."""
    if dataset is None or (isinstance(dataset, str) and dataset == model.name):
        try:
            if folder is None or is_own_name(model.name) == (locate(None, folder).own is not None):
                return load_again(model, folder)
        except OtherDataError:
            if folder is None or not is_own_name(model.name):
                raise
        dataset = None
    place = locate(dataset, folder)
    if place.own is not None:
        return scoring.for_scoring(read_own(place.own), model, test_only)
    data = published.load(place.name, place.idx_folder, NO_WISHES)
    if data.info.fingerprint == model.fingerprint and data.info != model:
        return load_again(model, place.idx_folder)  # Its own data, as it was then read.
    if (
        is_own_name(model.name)
        or model.prepared
        or model.class_map
        or (folder is None and place.idx_folder)
    ):
        parts = {
            TRAIN: Part(data.train_images, data.train_labels),
            TEST: Part(data.test_images, data.test_labels),
        }
        # A model of Fashion-MNIST's CSV knows its clothes only by their numbers.
        by_place = model.preparation == "whole" and model.class_names == numbered(data.info.classes)
        names = model.class_names if by_place else data.info.class_names
        data = scoring.for_scoring(Examples(data.info.name, parts, names), model, test_only)
    elif (data.info.image_shape, data.info.classes) != (model.image_shape, model.classes):
        raise LenetError(f"The images or classes of {dataset} differ from {model.name}'s.")
    return dataclasses.replace(data, notes=(*place.notes, *data.notes))


def relabelled(data: Dataset, class_names: tuple[str, ...], class_map: Array) -> Dataset:
    """With a model's classes in place of its own."""
    return dataclasses.replace(
        data,
        info=replace(data.info, class_names=class_names, class_map=tuple(class_map.tolist())),
        train_labels=class_map[data.train_labels],
        test_labels=class_map[data.test_labels],
        unread_tests=tuple(u._replace(label=int(class_map[u.label])) for u in data.unread_tests),
    )


def stored_folder(info: DataInfo, given: Folder | None) -> Folder | None:
    """Where a run's files are now. None if its data is to be had by name, or was never in files."""
    if given is not None or info.name == "mnist" or not info.folder:
        return given
    if Path(info.folder).exists():
        return info.folder
    if is_users_own(info.name):
        raise LenetError(
            f"The run's data was in {info.folder}. Give its place as {option('data_dir')}."
        )
    return None


def needs_tensorflow(name: str | None, folder: object) -> bool:
    """Whether the data comes through TensorFlow Datasets, which needs TensorFlow to read it."""
    return folder is None and name not in (None, "mnist") and not is_own_name(name or "")


def _published_as(examples: Examples) -> str | None:
    """The name of the published set that these arrays are, as those of `keras.datasets` are."""
    parts = [examples.parts.get(name) for name in (TRAIN, TEST)]
    if len(examples.parts) != 2 or not all(part and not part.is_of_files for part in parts):
        return None
    fingerprint = published.fingerprint_of([array for part in parts for array in part or ()])
    return next((name for name, known in FINGERPRINTS.items() if known == fingerprint), None)
