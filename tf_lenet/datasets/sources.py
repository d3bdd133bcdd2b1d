"""Loads a data set from the package, a folder of IDX files or TensorFlow Datasets."""

import hashlib
import logging
import os
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array
from tf_lenet.datasets import idx, tfds
from tf_lenet.datasets.catalogue import FINGERPRINTS, OWN_DATA, canonical_name, describe
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.splitting import first_rows_are_mixed
from tf_lenet.descriptions.data import DataInfo, numbered
from tf_lenet.errors import LenetError
from tf_lenet.options import option

SHIPPED_MNIST = Path(__file__).parents[1] / "data" / "mnist"
FEW_LEVELS = 16  # The range of scikit-learn's digits. No real 8-bit data set is as dark as this.
Folder = str | os.PathLike[str]

log = logging.getLogger(__name__)


def load_dataset(name: str | None, folder: Folder | None = None) -> Dataset:
    """With a folder, the name may be None: the files then say what they are."""
    name = name and canonical_name(name)
    folder = None if folder is None else Path(folder).expanduser().absolute()
    stated, splits = _read(name, folder)
    fingerprint = _fingerprint(splits)
    name = stated if folder is None else _identify(folder, name, stated, fingerprint)
    white = _white(splits, folder or name)
    splits = _tidy(splits, name, white)

    shape, labelled = splits.train_images.shape[1:], int(splits.train_labels.max()) + 1
    own = name.startswith(OWN_DATA)
    info = (
        DataInfo(name=name, image_shape=shape, class_names=numbered(labelled))
        if own
        else describe(name)
    )
    if info.image_shape != shape or labelled > info.classes or splits.train_labels.min() < 0:
        raise LenetError(f"{folder} does not hold {name}: its image size or its labels differ.")
    if white < 255:
        log.info("No pixel of %s is above %d, so %d is taken as white.", name, white, white)
    background = _background(splits.train_images)
    # The published results hold out a published set's first rows. People's own files are often
    # sorted by class, by writer or by date, and the first rows would then be no fair sample.
    first_rows = not own and first_rows_are_mixed(splits.train_labels)
    info = replace(
        info,
        background=background,
        folder=None if folder is None else str(folder),
        fingerprint=fingerprint,
        white=white,
        held_out="first_rows" if first_rows else "stratified",
        fill=background,
    )
    return Dataset(info, *splits)


def load_again(info: DataInfo, folder: Folder | None = None) -> Dataset:
    """The very data that a run was trained on, read as it was then, from there or from `folder`."""
    own = info.name.startswith(OWN_DATA)
    folder = stored_folder(info, folder)
    folder = None if folder is None else Path(folder).expanduser().absolute()
    _, splits = _read(None if own else info.name, folder)
    if info.rows:
        train, test = info.rows
        splits = idx.Splits(*(a[:train] for a in splits[:2]), *(a[:test] for a in splits[2:]))
    if _fingerprint(splits) != info.fingerprint:
        source = folder or "TensorFlow Datasets"
        raise LenetError(f"{source} does not hold the data of this run, {info.name}.")
    return Dataset(info, *_tidy(splits, info.name, info.white))


def stored_folder(info: DataInfo, given: Folder | None) -> Folder | None:
    """Where a run's IDX files are now. None if its data is to be had by name."""
    if given is not None or info.name == "mnist" or not info.folder:
        return given
    if Path(info.folder).is_dir():
        return info.folder
    if info.name.startswith(OWN_DATA):
        raise LenetError(
            f"The run's data was in {info.folder}. Give its place as {option('data_dir')}."
        )
    return None


def needs_tensorflow(name: str | None, folder: Folder | None) -> bool:
    """Whether the data comes through TensorFlow Datasets, which needs TensorFlow to read it."""
    return folder is None and name not in (None, "mnist")


def _read(name: str | None, folder: Path | None) -> tuple[str, idx.Splits]:
    """The name that the files state, if any, and their contents just as they are stored."""
    if folder is not None:
        stated, paths = idx.find_files(folder, name)
        return stated, idx.read_splits(paths)
    if name is None or name == "mnist":
        return "mnist", _shipped_mnist()
    return name, tfds.load(name)


def _fingerprint(splits: idx.Splits) -> tuple[str, ...]:
    arrays = (np.ascontiguousarray(array, np.uint8) for array in splits)
    return tuple(hashlib.sha256(array.data).hexdigest()[:16] for array in arrays)


def _shipped_mnist() -> idx.Splits:
    for line in (SHIPPED_MNIST / "SHA256SUMS").read_text().splitlines():
        digest, name = line.split()
        if hashlib.sha256((SHIPPED_MNIST / name).read_bytes()).hexdigest() != digest:
            raise LenetError(f"{SHIPPED_MNIST / name} fails its checksum. Install tf-lenet again.")
    return idx.read_splits(idx.find_files(SHIPPED_MNIST, None)[1])


def _identify(folder: Path, asked: str | None, stated: str, fingerprint: tuple[str, ...]) -> str:
    owners = [name for name, known in FINGERPRINTS.items() if set(known) & set(fingerprint)]
    if len(owners) > 1:
        raise LenetError(f"{folder} mixes the files of {' and '.join(owners)}.")
    found = stated if stated.startswith("emnist/") else None
    if owners and FINGERPRINTS[owners[0]] == fingerprint:
        found = owners[0]
    if asked is None or asked == found:
        return found or OWN_DATA + folder.name
    if found or owners or asked in FINGERPRINTS:
        alone = f"{option('data_dir')} without {option('dataset')}"
        advice = option("dataset", found) if found else alone
        raise LenetError(f"{folder} holds {found or 'other data'}, not {asked}. Give {advice}.")
    return asked


def _white(splits: idx.Splits, source: object) -> int:
    """Images are often stored as 0 and 1, or as 0..16, which in 0..255 is all but black."""
    train, test = int(splits.train_images.max()), int(splits.test_images.max())
    dimmer, brighter = sorted([train, test])
    if 0 < dimmer <= FEW_LEVELS and brighter >= 2 * dimmer:
        raise LenetError(
            f"The brightest pixel in {source} is {train} among the training images, but {test}"
            " among the test images. Store both on one scale."
        )
    return brighter if 0 < brighter <= FEW_LEVELS else 255


def _tidy(splits: idx.Splits, name: str, white: int) -> idx.Splits:
    """With upright images in 0..255, and labels from 0."""

    def tidy_images(images: Array) -> Array:
        if name.startswith("emnist/"):  # EMNIST stores its images transposed.
            images = images.swapaxes(1, 2).copy()
        return (
            images
            if white == 255
            else np.rint(np.linspace(0, 255, white + 1)).astype(np.uint8)[images]
        )

    first_label = int(name == "emnist/letters")
    return idx.Splits(*(tidy_images(a) if a.ndim > 1 else a - first_label for a in splits))


def _background(images: Array) -> float | None:
    """The level of the images' corners, if nearly all of them agree on it."""
    sample = images[:: max(len(images) // 1000, 1)]  # From all over, since the file may be sorted.
    corners = sample[:, [0, 0, -1, -1], [0, -1, 0, -1]] / 255
    level = float(np.median(corners))
    return level if np.mean(np.abs(corners - level) < 0.1) > 0.9 else None
