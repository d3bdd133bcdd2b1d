"""A folder of class folders, with or without train/, val/ and test/ above them."""

import os
import re
import unicodedata
from pathlib import Path

import numpy as np

from tf_lenet.datasets.classes import loosely
from tf_lenet.datasets.examples import ALL, MAX_CLASSES, PART_NAMES, TRAIN, Examples, Part
from tf_lenet.descriptions.data import digit_named
from tf_lenet.errors import LenetError
from tf_lenet.pictures.files import is_hidden, is_picture_name, natural_order, pictures_under

MAX_PICTURES = 2_000_000
# The folders of runs, sweeps and plots have pictures too, and may lie among the classes.
OUR_FILES = ("run.json", ".lock", "filters.png", "confusion.png")


def list_folder(top: Path) -> Examples | None:
    """Names the pictures, and opens none. None if there are no class folders with any."""
    notes: list[str] = []
    found: dict[str, dict[str, list[str]]] = {}
    count = 0
    for part, part_folder in _parts_of(_unwrapped(top), notes).items():
        if _has_pictures(part_folder) and _subfolders(part_folder):
            notes.append(f"The pictures directly in {part_folder} have no class, and are left out.")
        for class_folder in _subfolders(part_folder):
            files = sorted(pictures_under(class_folder))
            if (count := count + len(files)) > MAX_PICTURES:
                raise LenetError(f"{top} has more pictures than the limit of {MAX_PICTURES:,}.")
            if not files:
                notes.append(f"{class_folder} has no pictures, and is left out.")
                continue
            found.setdefault(part, {}).setdefault(_class_name(class_folder), []).extend(files)
    _align_with_training(found, notes)
    names = sorted({name for classes in found.values() for name in classes}, key=natural_order)
    if None not in map(digit_named, names):  # So that "seven" is the class 7.
        names.sort(key=lambda name: digit_named(name) or 0)
    if not names:
        return None
    if len(names) > MAX_CLASSES:
        raise LenetError(f"{top} has {len(names):,} classes; the limit is {MAX_CLASSES:,}.")
    parts = {
        part: Part(
            np.array([file for name in names for file in classes.get(name, [])], object),
            np.repeat(np.arange(len(names)), [len(classes.get(name, [])) for name in names]),
        )
        for part, classes in found.items()
    }
    return Examples(f"folder:{top.name}", parts, tuple(names), str(top), notes=notes)


def _unwrapped(folder: Path, in_part: bool = False) -> Path:
    """Unpacking an archive often puts its folder inside another."""
    while len(inner := _subfolders(folder)) == 1 and _subfolders(inner[0]):
        if _has_pictures(inner[0]) or (_part_named(inner[0]) and not in_part):
            break
        folder = inner[0]
    return folder


def _align_with_training(found: dict[str, dict[str, list[str]]], notes: list[str]) -> None:
    """Another part may spell a class in another case, or be of pictures with no classes at all."""
    known = {loosely(name): name for name in found.get(TRAIN, {})}
    for part in [part for part in found if part != TRAIN and known]:
        renamed: dict[str, list[str]] = {}
        for name, files in found[part].items():
            own = name if name in found[TRAIN] else known.get(loosely(name), name)
            renamed.setdefault(own, []).extend(files)
        found[part] = renamed
        if not renamed.keys() & found[TRAIN].keys():
            notes.append(
                f"The {part} part has none of the training part's classes, and is left out."
            )
            del found[part]


def _parts_of(folder: Path, notes: list[str]) -> dict[str, Path]:
    # A class may be called `train` too. It then has no folders in it, or the same as the others.
    subfolders = _subfolders(folder)
    parts: dict[str, Path] = {}
    for path in subfolders:
        if (part := _part_named(path)) and _subfolders(path) and not _has_pictures(path, most=True):
            if part in parts:
                raise LenetError(
                    f"Either {parts[part]} or {path} may be the {part} part. Move one away."
                )
            parts[part] = path
    if len(parts) == 1 and TRAIN in parts and len(subfolders) > 2:
        inside = [{inner.name for inner in _subfolders(path)} for path in subfolders]
        parts = {} if all(each == inside[0] for each in inside) else parts
    if not parts:
        if len(subfolders) > 1 and all(map(_part_named, subfolders)):
            raise LenetError(f"{subfolders[-1]} must hold a folder of pictures for each class.")
        return {ALL: folder}
    notes += [
        f"{path} is left out: it is no train, val or test folder of class folders."
        for path in subfolders
        if path not in parts.values()
    ]
    return {part: _unwrapped(path, in_part=True) for part, path in parts.items()}


def _part_named(folder: Path) -> str | None:
    for part, words in PART_NAMES.items():
        if re.fullmatch(rf"(.*[ _-])?({words})[ _-]?(set|data|images)?", folder.name.lower()):
            return part
    return None


def _class_name(folder: Path) -> str:
    # macOS stores an accent apart from its letter, and Linux allows bytes that are no text at all.
    return unicodedata.normalize("NFC", os.fsencode(folder.name).decode(errors="backslashreplace"))


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        folders = [Path(e.path) for e in entries if e.is_dir() and not is_hidden(e.name)]
    return sorted(f for f in folders if not any((f / name).is_file() for name in OUR_FILES))


def _has_pictures(folder: Path, most: bool = False) -> bool:
    """Directly in it. With `most`, more of them than it has subfolders."""
    count = sum(map(is_picture_name, os.listdir(folder)))
    return count > (len(_subfolders(folder)) if most else 0)
