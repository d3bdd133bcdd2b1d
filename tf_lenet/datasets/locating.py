"""Tells what `dataset` and `data_dir` stand for: a known name, IDX files, or people's own data."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from tf_lenet.datasets import folders, idx, npz, tables
from tf_lenet.datasets.catalogue import OWN_DATA, canonical_name
from tf_lenet.datasets.examples import Examples
from tf_lenet.descriptions.data import NO_DATA
from tf_lenet.errors import LenetError
from tf_lenet.options import option

Folder = str | os.PathLike[str]
DataSource = str | os.PathLike[str] | tuple[Any, ...] | list[Any]  # A name, a path, or arrays.

FORMATS = "a folder of class folders, an .npz or .csv file, or a folder of four IDX files"


class Location(NamedTuple):
    name: str | None = None  # In its one spelling.
    idx_folder: Path | None = None
    own: Path | tuple[Any, ...] | list[Any] | None = None  # Not read yet.
    notes: tuple[str, ...] = ()


def locate(dataset: DataSource | None, data_dir: Folder | None) -> Location:
    notes: tuple[str, ...] = ()
    if isinstance(dataset, str) and (name := _known_name(dataset)):
        if Path(dataset).exists() and data_dir is None and name != NO_DATA:
            here = option("dataset", f"./{dataset}")
            notes = (f"Taking the published {name}. For the {dataset} that is here, give {here}.",)
        dataset = name
    elif dataset is not None:
        if data_dir is not None:
            raise LenetError(
                f"{option('dataset')} gives the data already. Leave out {option('data_dir')}."
            )
        if isinstance(dataset, tuple | list):
            return Location(own=dataset)
        if not Path(dataset).expanduser().exists():
            raise LenetError(f"There is no file or folder {dataset}.")
        dataset, data_dir = None, dataset
    if data_dir is None:
        return Location(dataset, notes=notes)
    path = Path(os.path.abspath(Path(data_dir).expanduser()))
    if (
        not path.exists()
        or idx.files_in(path)
        or (dataset and path.is_dir() and not folders.list_folder(path))
    ):
        return Location(dataset, path)
    if dataset and not is_own_name(dataset):
        raise LenetError(f"{path} holds no IDX files of {dataset}. Leave out {option('dataset')}.")
    return Location(own=path)


def is_own_name(name: str) -> bool:
    """Whether it is what a run calls pictures, a table or arrays: a name that leads nowhere."""
    return name == npz.IN_PYTHON or name.startswith(("folder:", "csv:", "npz:"))


def is_users_own(name: str) -> bool:
    """The same, or the name of their IDX files: any data that cannot be had by its name."""
    return is_own_name(name) or name.startswith(OWN_DATA)


def read_own(source: Path | tuple[Any, ...] | list[Any]) -> Examples:
    if not isinstance(source, Path):
        return npz.read_pairs(source)
    if source.is_dir():
        if examples := folders.list_folder(source):
            return examples
        if tables.files_in(source):
            return tables.read_tables(source)
        raise LenetError(f"{source} has no class folders with pictures in them. Give {FORMATS}.")
    if source.suffix.lower() == ".npz":
        return npz.read_npz(source)
    if source.suffix.lower() in (*tables.SUFFIXES, ".txt"):  # Excel's "Unicode Text".
        return tables.read_tables(source)
    advice = (
        "Unpack it" if source.suffix.lower() in (".zip", ".gz", ".tgz", ".tar") else "Save it so"
    )
    raise LenetError(f"{source} is none of these: {FORMATS}. {advice} first.")


def files_of_data(source: Folder | None) -> list[Path]:
    """Those that an output might take the place of."""
    path = Path(source or "").expanduser()
    if source is None or not path.exists():
        return []
    return [*idx.files_in(path), *tables.files_in(path)] if path.is_dir() else [path]


def _known_name(text: str) -> str | None:
    """None for a path. A known name wins over a file or folder of that name."""
    if text == NO_DATA or (is_own_name(text) and not Path(text).exists()):
        return text
    path = Path(text)
    if (
        path.is_absolute()
        or text.startswith((".", "~"))
        or text.endswith(("/", os.sep))
        or path.suffix[1:].isalpha()
    ):
        return None
    try:
        return canonical_name(text)
    except LenetError:
        if path.exists():
            return None
        raise
