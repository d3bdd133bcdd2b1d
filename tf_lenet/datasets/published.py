"""Loads a data set from the package, a folder of IDX files or TensorFlow Datasets."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array
from tf_lenet.datasets import idx, tfds
from tf_lenet.datasets.catalogue import FINGERPRINTS, KINDS, OWN_DATA, describe
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.decoding import prepare_all
from tf_lenet.datasets.describing import Wishes, decide_kind, with_images_described
from tf_lenet.datasets.examples import Part, check_size, digest_of, stretched, white_of
from tf_lenet.datasets.locating import Folder
from tf_lenet.datasets.splitting import first_rows_are_mixed
from tf_lenet.descriptions.data import DataInfo, numbered
from tf_lenet.errors import LenetError, OtherDataError
from tf_lenet.options import option

SHIPPED_MNIST = Path(__file__).parents[1] / "data" / "mnist"


def load(name: str | None, folder: Path | None, wishes: Wishes) -> Dataset:
    stated, splits = _read(name, folder)
    fingerprint = fingerprint_of(splits)
    name = stated if folder is None else _identify(folder, name, stated, fingerprint)
    white, notes = white_of([splits.train_images, splits.test_images], folder or name)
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
    training = Part(splits.train_images, splits.train_labels)
    if wishes.kind or (info.class_names == numbered(info.classes) and name not in KINDS) or own:
        kind, why = decide_kind(training, info.class_names, wishes)
        info, notes = replace(info, kind=kind), [*notes, why]
    # The published results hold out a published set's first rows. People's own files are often
    # sorted by class, by writer or by date, and the first rows would then be no fair sample.
    first_rows = not own and first_rows_are_mixed(splits.train_labels)
    info = replace(
        info,
        folder=None if folder is None else str(folder),
        fingerprint=fingerprint,
        white=white,
        held_out="first_rows" if first_rows else "stratified",
    )
    info, how = with_images_described(info, training, wishes)
    return Dataset(info, *_as_described(splits, info), notes=(*notes, *([how] if how else [])))


def load_again(info: DataInfo, folder: Folder | None) -> Dataset:
    folder = None if folder is None else Path(folder).expanduser().absolute()
    _, splits = _read(None if info.name.startswith(OWN_DATA) else info.name, folder)
    if info.rows:
        train, test = info.rows
        splits = idx.Splits(*(a[:train] for a in splits[:2]), *(a[:test] for a in splits[2:]))
    if fingerprint_of(splits) != info.fingerprint:
        source = folder or "TensorFlow Datasets"
        raise OtherDataError(f"{source} does not hold the data of this run, {info.name}.")
    return Dataset(info, *_as_described(_tidy(splits, info.name, info.white), info))


def fingerprint_of(splits: Iterable[Array]) -> tuple[str, ...]:
    return tuple(digest_of(array.astype(np.uint8, copy=False)) for array in splits)


def _as_described(splits: idx.Splits, info: DataInfo) -> idx.Splits:
    """In the size and with the classes that the run asks for, if those are not the files' own."""
    check_size(len(splits.train_labels) + len(splits.test_labels), info.image_shape, info.name)
    images = [prepare_all(each, info).images if info.prepared else each for each in splits[::2]]
    labels = [np.array(info.class_map)[each] if info.class_map else each for each in splits[1::2]]
    return idx.Splits(images[0], labels[0], images[1], labels[1])


def _read(name: str | None, folder: Path | None) -> tuple[str, idx.Splits]:
    """The name that the files state, if any, and their contents just as they are stored."""
    if folder is not None:
        stated, paths = idx.find_files(folder, name)
        return stated, idx.read_splits(paths)
    if name is None or name == "mnist":
        return "mnist", _shipped_mnist(SHIPPED_MNIST)
    return name, tfds.load(name)


@functools.lru_cache(1)
def _shipped_mnist(folder: Path) -> idx.Splits:
    """A command may ask several times. The images are read-only, and `_tidy` copies the labels."""
    for line in (folder / "SHA256SUMS").read_text().splitlines():
        digest, name = line.split()
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != digest:
            raise LenetError(f"{folder / name} fails its checksum. Install tf-lenet again.")
    return idx.read_splits(idx.find_files(folder, None)[1])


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


def _tidy(splits: idx.Splits, name: str, white: int) -> idx.Splits:
    """With upright images in 0..255, and labels from 0."""

    def tidy_images(images: Array) -> Array:
        if name.startswith("emnist/"):  # EMNIST stores its images transposed.
            images = images.swapaxes(1, 2).copy()
        return images if white == 255 else stretched(images, white)

    first_label = int(name == "emnist/letters")
    return idx.Splits(*(tidy_images(a) if a.ndim > 1 else a - first_label for a in splits))
