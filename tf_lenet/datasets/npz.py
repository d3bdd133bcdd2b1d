"""NumPy's .npz archives, such as Keras's mnist.npz, and the arrays that Python callers give."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.datasets.examples import (
    ALL,
    PART_NAMES,
    TEST,
    TRAIN,
    Examples,
    from_arrays,
    plain_labels,
)
from tf_lenet.descriptions.data import numbered
from tf_lenet.disk.wrong_downloads import describe_wrong_download
from tf_lenet.errors import LenetError

MAX_BYTES = 4_000_000_000  # Unpacked.
IN_PYTHON = "arrays"  # The name of a data set that was never a file.
ROLES = r"x|images?|imgs?|data|pixels|arr0", r"y|labels?|targets?|arr1"
NAMES_KEYS = ("class_names", "classes", "label_names", "target_names")


def read_npz(path: Path) -> Examples:
    arrays = _arrays_in(path)
    found = _by_part(arrays, path)
    parts = {part: (pair[0], pair[1]) for part, pair in found.items() if len(pair) == 2}
    if not parts or (ALL in parts and len(parts) > 1):
        raise LenetError(
            f"{path} holds {', '.join(arrays) or 'nothing'}, which does not tell the images and"
            " their labels. Name them x and y, or x_train, y_train, x_test and y_test."
        )
    examples = from_arrays(f"npz:{path.stem}", parts, str(path))
    examples.notes += [
        f"Its {part} part lacks labels or images, and is left out."
        for part in found
        if part not in parts
    ]
    for key in sorted(arrays.keys() & NAMES_KEYS)[:1]:
        _name_classes(examples, tuple(map(str, plain_labels(arrays[key].ravel(), path))), key)
    return examples


def images_to_label(path: Path) -> Array:
    """Those of the test part, or the only ones."""
    arrays = _arrays_in(path)
    images = {part: pair[0] for part, pair in _by_part(arrays, path).items() if 0 in pair}
    choices = [images[TEST]] if TEST in images else list(images.values() or arrays.values())
    if len(choices) != 1:
        raise LenetError(f"{path} holds {', '.join(arrays) or 'nothing'}. Name the images x_test.")
    return choices[0]


def read_pairs(given: Any) -> Examples:
    """(images, labels), or ((images, labels), (images, labels)) as `keras.datasets` gives them."""

    def is_pair(value: Any) -> bool:
        return isinstance(value, tuple | list) and len(value) == 2

    if not is_pair(given):
        raise LenetError(
            "`dataset` must be a name, a path, (images, labels), or two such pairs for training"
            " and testing."
        )
    # The labels of two images are a pair as well, but not a pair of arrays.
    if all(map(is_pair, given)) and all(
        hasattr(item, "__len__") and not isinstance(item, str) for item in given[1]
    ):
        return from_arrays(IN_PYTHON, {TRAIN: tuple(given[0]), TEST: tuple(given[1])})
    return from_arrays(IN_PYTHON, {ALL: tuple(given)})


def _name_classes(examples: Examples, names: tuple[str, ...], key: str) -> None:
    """There is a name for each place from 0, or else for each label that occurs."""
    used = np.unique(np.concatenate([part.labels for part in examples.parts.values()]))
    if len(set(names)) < len(names) or not all(
        name.lstrip("-").isdecimal() for name in examples.class_names
    ):
        examples.notes.append(f"Its {key} do not name the labels, and are not used.")
    elif examples.class_names == numbered(used[-1] + 1) and len(names) > used[-1]:
        examples.class_names = names
    elif len(names) == len(used):
        examples.class_names = names
        examples.parts = {
            name: part._replace(labels=np.searchsorted(used, part.labels))
            for name, part in examples.parts.items()
        }
    else:
        examples.notes.append(f"Its {key} are too few for the labels, and are not used.")


def _arrays_in(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise LenetError(
                f"{path} unpacks to {size / 1e9:.1f} GB; the limit is {MAX_BYTES / 1e9:g} GB."
            )
        with np.load(path) as stored:
            return {key: np.asarray(stored[key]) for key in stored}
    except LenetError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        if "allow_pickle" in str(error):
            raise LenetError(
                f"{path} holds Python objects, and opening those can run any code. Save the images"
                " as one array of numbers, and the labels as numbers or as .astype(str)."
            ) from None
        with path.open("rb") as file:
            what = describe_wrong_download(file.read(200))
        raise LenetError(f"{path} is {what or 'damaged, cut short, or no .npz file'}.") from None


def _by_part(arrays: Arrays, path: Path) -> dict[str, dict[int, Array]]:
    """For each part, its images at 0 and its labels at 1, going by such names as x_train."""
    found: dict[str, dict[int, Array]] = {}
    for key, array in arrays.items():
        bare = re.sub(r"[^a-z0-9]", "", key.lower()).replace("set", "")
        for part, words in (PART_NAMES | {ALL: ""}).items():
            for role, nouns in enumerate(ROLES):
                if re.fullmatch(f"(?:{words})(?:{nouns})|(?:{nouns})(?:{words})", bare):
                    if role in found.setdefault(part, {}):
                        raise LenetError(f"{path} has {key} and another array of that meaning.")
                    found[part][role] = array
    return found
