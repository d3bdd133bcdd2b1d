"""The data sets that we know by name, and what is known of each without loading it."""

import string

from tf_lenet.datasets import tfds
from tf_lenet.descriptions.data import DataInfo, Kind, numbered
from tf_lenet.errors import LenetError
from tf_lenet.options import option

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


def canonical_name(name: str) -> str:
    """One spelling for each data set: `FashionMNIST` is `fashion_mnist`."""
    return name if name in FINGERPRINTS or name.startswith(OWN_DATA) else tfds.canonical_name(name)


def describe(name: str) -> DataInfo:
    """What is known of a named set without loading it."""
    name = canonical_name(name)
    if name == "emnist":
        raise LenetError("Say which part of EMNIST, such as emnist/letters or emnist/balanced.")
    if name.startswith(OWN_DATA):
        raise LenetError(
            f"{name} stands for a folder of IDX files. Give that as {option('data_dir')}."
        )
    # These two are the built-in recipes' data, and asking TFDS would take half a second.
    known = {"mnist": numbered(10), "fashion_mnist": CLOTHES}
    shape, class_names = ((28, 28, 1), known[name]) if name in known else tfds.describe(name)
    return DataInfo(
        name=name,
        image_shape=shape,
        class_names=tuple(EMNIST_CLASSES.get(name, class_names)),
        kind=KINDS.get(name, "symbols"),
    )
