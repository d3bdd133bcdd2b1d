"""Matches a data set's classes to a model's, by name."""

import unicodedata
from collections.abc import Callable, Hashable

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DataInfo, digit_named, numbered
from tf_lenet.errors import LenetError


def matched_classes(class_names: tuple[str, ...], labels: Array, model: DataInfo) -> Array:
    """For each of `class_names`, the model's class. Only those that `labels` use must have one."""
    used = np.unique(labels).tolist()
    spellings: list[Callable[[str], Hashable]] = [str, loosely]
    spellings += [digit_named] if model.preparation == "digits" else []
    attempts = [(spell, model.class_names) for spell in spellings]
    if not any(name.isdecimal() for name in model.class_names):
        attempts.append((str, numbered(model.classes)))  # As Fashion-MNIST's CSV has its clothes.
    for spell, names in attempts:
        places = {spell(name): place for place, name in enumerate(names)}
        wanted = [spell(class_names[label]) for label in used]
        if len(places) == len(names) and None not in places and set(wanted) <= places.keys():
            matched = np.zeros(len(class_names), np.int64)
            matched[used] = [places[name] for name in wanted]
            return matched
    known = set(map(loosely, model.class_names))
    unknown = [class_names[label] for label in used if loosely(class_names[label]) not in known]
    raise LenetError(
        f"The model has no class {listed(unknown or list(class_names))}."
        f" Its classes are {listed(list(model.class_names))}."
    )


def listed(names: list[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")


def loosely(name: str) -> str:
    """A folder's name cannot hold the slash of T-shirt/top."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    bare = "".join(letter for letter in letters if letter not in " _-/")
    return str(int(name)) if name.isdecimal() else bare or name
