"""A data set, from the package, a folder of IDX files or TensorFlow Datasets, rightly named."""

import hashlib
import os
import string
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DataInfo, Kind, numbered
from tf_lenet.descriptions.layers import Shape
from tf_lenet.errors import LenetError
from tf_lenet.files import idx, tfds

SHIPPED_MNIST = Path(__file__).parents[1] / "data" / "mnist"
OWN_DATA = "idx:"  # Begins the name of a folder's data set when it is none that we know.

# The look-alikes share their file names and sizes, so only the contents tell them apart.
FINGERPRINTS = {
    "mnist": ("741c988805d008ac", "1feba77c54802fa5", "6d87418db22cc802", "ddeff807876a9661"),
    "fashion_mnist": (
        "2e487a6c89124f78", "657fbd221bfc9f41", "c867c93ff9536059", "3d0e6c6ea990b53b",
    ),
}  # fmt: skip
KINDS: dict[str, Kind] = {
    "mnist": "digits", "emnist/digits": "digits", "emnist/mnist": "digits",
    "fashion_mnist": "objects", "cifar10": "objects", "cifar100": "objects", "stl10": "objects",
}  # fmt: skip
CLOTHES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip
# TensorFlow Datasets only numbers EMNIST's classes.
_MERGED = string.digits + string.ascii_uppercase + "abdefghnqrt"
EMNIST_CLASSES = {
    "emnist/letters": string.ascii_uppercase,
    "emnist/balanced": _MERGED,
    "emnist/bymerge": _MERGED,
    "emnist/byclass": string.digits + string.ascii_uppercase + string.ascii_lowercase,
}


@dataclass(frozen=True)
class Dataset:
    info: DataInfo
    train_images: Array  # uint8 [N, height, width, channels], in the order of the original file.
    train_labels: Array  # int64 [N]
    test_images: Array
    test_labels: Array

    def training_rows(self, validation: int) -> range:
        """The rows after the validation set, which is a tenth if it would be half or more."""
        rows = len(self.train_labels)
        return range(validation if 2 * validation < rows else rows // 10, rows)


def describe(name: str) -> tuple[Shape, tuple[str, ...]]:
    """A named set's image shape and class names, without loading it."""
    if name == "emnist":
        raise LenetError("Say which part of EMNIST, such as emnist/letters or emnist/balanced.")
    if name == "mnist":
        return (28, 28, 1), numbered(10)
    if name == "fashion_mnist":  # A built-in recipe's data: asking TFDS would take half a second.
        return (28, 28, 1), CLOTHES
    shape, class_names = tfds.describe(name)
    return shape, tuple(EMNIST_CLASSES.get(name, class_names))


def load_dataset(name: str | None, folder: str | os.PathLike[str] | None = None) -> Dataset:
    """With a folder, the name may be None: the files then say what they are."""
    if folder is not None:
        folder = Path(folder).expanduser().absolute()
        stated, paths = idx.find_files(folder, name)
        splits = idx.read_splits(paths)
    elif name in (None, "mnist"):
        stated, splits = "mnist", _shipped_mnist()
    else:
        stated, splits = name or "", tfds.load(name or "")

    fingerprint = tuple(
        hashlib.sha256(np.ascontiguousarray(array, np.uint8).data).hexdigest()[:16]
        for array in splits
    )
    name = stated if folder is None else _identify(folder, name, stated, fingerprint)
    if name.startswith("emnist/"):
        splits = _tidy_emnist(splits, first_label=int(name == "emnist/letters"))

    shape, labelled = splits.train_images.shape[1:], int(splits.train_labels.max()) + 1
    expected, class_names = (shape, numbered(labelled)) if OWN_DATA in name else describe(name)
    if expected != shape or labelled > len(class_names) or splits.train_labels.min() < 0:
        raise LenetError(f"{folder} does not hold {name}: its image size or its labels differ.")
    info = DataInfo(
        name=name,
        image_shape=shape,
        class_names=class_names,
        kind=KINDS.get(name, "symbols"),
        background=_background(splits.train_images),
        folder=None if folder is None else str(folder),
        fingerprint=fingerprint,
    )
    return Dataset(info, *splits)


def load_again(info: DataInfo, folder: str | os.PathLike[str] | None = None) -> Dataset:
    """The very data that a run was trained on, from `folder` or from where it was then."""
    own = info.name.startswith(OWN_DATA)
    if folder is None and info.name != "mnist" and info.folder:
        if Path(info.folder).is_dir():
            folder = info.folder
        elif own:
            raise LenetError(f"The run's data was in {info.folder}. Give its place as --data_dir.")
    dataset = load_dataset(None if own else info.name, folder)
    if dataset.info.fingerprint != info.fingerprint:
        raise LenetError(f"{folder} does not hold the data of this run, {info.name}.")
    return dataset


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
        raise LenetError(
            f"{folder} holds {found or 'other data'}, not {asked}."
            f" Give {f'--dataset={found}' if found else '--data_dir without --dataset'}."
        )
    return asked


def _tidy_emnist(splits: idx.Splits, first_label: int) -> idx.Splits:
    """EMNIST stores its images transposed, and numbers its letters from 1."""
    return idx.Splits(
        *(part.swapaxes(1, 2).copy() if part.ndim > 1 else part - first_label for part in splits)
    )


def _background(images: Array) -> float | None:
    """The level of the images' corners, if nearly all of them agree on it."""
    corners = images[:1000, [0, 0, -1, -1], [0, -1, 0, -1]] / 255
    level = float(np.median(corners))
    return level if np.mean(np.abs(corners - level) < 0.1) > 0.9 else None
