"""Writing that a crash or a full disk cannot leave half done."""

import contextlib
import csv
import io
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.errors import LenetError

Files = dict[str, bytes]  # Contents by file name.
SCRATCH = ".tf-lenet-scratch-"


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder on the same disk as `parent`, so that things can be renamed out of it."""
    scratch = parent / f"{SCRATCH}{uuid.uuid4().hex}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_writable(folder: Path) -> None:
    """Tries it out. A folder that does not exist yet is not made."""
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        with scratch_folder(existing) as scratch:
            write_files(scratch, {"probe": b"probe"})
    except OSError as error:
        raise LenetError(f"Cannot write in {folder}: {error.strerror}.") from None


def write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        with (folder / name).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


def move(source: Path, target: Path) -> None:
    """An atomic rename, made to reach the disk before whatever follows it."""
    source.replace(target)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, data: bytes) -> None:
    with scratch_folder(path.parent) as scratch:
        write_files(scratch, {path.name: data})
        move(scratch / path.name, path)


def create_folder(path: Path, files: Files) -> None:
    """The folder appears with all its files, or not at all."""
    with scratch_folder(path.parent) as scratch:
        write_files(scratch, files)
        sync_folder(scratch)
        move(scratch, path)


def remove_folder(path: Path) -> None:
    """The folder vanishes at once, so that no half of it is ever seen."""
    with scratch_folder(path.parent) as scratch:
        move(path, scratch / path.name)


def as_npy(array: Array) -> bytes:
    np.save(contents := io.BytesIO(), array)
    return contents.getvalue()


def as_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    def as_text(value: object) -> object:
        # A spreadsheet would run such text as a formula.
        formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        formula = formula and not re.fullmatch(r"-[0-9]+([.,][0-9]+)?", str(value))
        return f"'{value}" if formula else value

    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([as_text(row.get(key)) for key in columns] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
