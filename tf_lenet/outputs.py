"""The one rule for outputs, which every command checks before it starts its work.

A command replaces only its own earlier output, unless it is given --force. Even then it never
replaces one of its inputs, a file of a run, or a folder.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tf_lenet.checkpoints.file_names import (
    EARLIER,
    PICTURE_FILES,
    PREFIX,
    RECORD_FILE,
    RECORDS,
    STATE_FILE,
    UNFINISHED,
    files_of,
    has_suffixed_files,
    prefix_of,
)
from tf_lenet.checkpoints.record import digest
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.state_file import is_state_file, named_by_state
from tf_lenet.disk import writing
from tf_lenet.errors import LenetError
from tf_lenet.options import option

# A name or a format cannot show who wrote a file, nor that nobody has edited it since. So each
# output's checksum is noted in this hidden file beside it.
RECEIPTS = ".tf-lenet-outputs"
MAX_OUTPUT_BYTES = 2_000_000_000  # A larger file is none of ours, and is not read to find out.


class Outputs:
    """The files that a command will write. Making this checks them, and `write` writes them."""

    def __init__(
        self,
        command: str,
        paths: Iterable[Path],
        *,
        force: bool = False,
        inputs: Iterable[Path] = (),
        is_own: Callable[[Path], bool] | None = None,
    ) -> None:
        """`is_own` recognises the command's earlier output; by default, its receipt does."""
        paths = list(paths)
        self._command, self._force, self._inputs = command, force, list(inputs) if paths else []
        self._is_own = is_own or (lambda path: has_receipt(command, path))
        for folder in {path.parent for path in paths}:
            writing.check_writable(folder)
        self.check(paths)

    def check(self, paths: Iterable[Path]) -> None:
        paths = list(paths)
        for path in paths:
            if _belongs_to_run(path) and not self._replaces_own_checkpoint(path.parent, paths):
                raise LenetError(
                    f"{path} belongs to a saved run, which {self._command} never changes."
                    " Write somewhere else."
                )
            _check_output(path, own=self._is_own(path), force=self._force, inputs=self._inputs)

    def write(self, files: Mapping[Path, bytes]) -> None:
        self.check(files)  # Again, because a sweep's work can take hours.
        for path, data in files.items():
            # The receipt comes first, so that a crash cannot leave an output without one.
            self.note_receipt(path, data)
            writing.replace_file(path, data)

    def note_receipt(self, path: Path, data: bytes) -> None:
        receipt = _receipt(self._command, path, data)
        if receipt not in _receipts(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            with (path.parent / RECEIPTS).open("ab") as receipts:
                receipts.write(receipt)

    def _replaces_own_checkpoint(self, folder: Path, paths: list[Path]) -> bool:
        """Whether `paths` cover a checkpoint that this command wrote, and nobody has changed."""
        found = [*files_of(folder / PREFIX).values(), folder / STATE_FILE]
        return not (folder / RECORD_FILE).exists() and all(
            path in paths and has_receipt(self._command, path) for path in found
        )


def check_run_outputs(folder: RunFolder, force: bool) -> None:
    """For `train`, whose earlier output is a run. It keeps a copy of all that it replaces."""
    path = folder.path
    for subfolder in path / EARLIER, path / UNFINISHED:
        if subfolder.exists() and not subfolder.is_dir():
            raise LenetError(f"{subfolder} is a file, and a run needs a folder of that name.")
    _check_output(path / STATE_FILE, own=is_state_file(path / STATE_FILE), force=force)
    # A save that was killed may have left some of its files and not the others.
    has_run = folder.unfinished() or ((path / RECORD_FILE).is_file() and files_of(path / PREFIX))
    for name in *RECORDS, *PICTURE_FILES:
        _check_output(path / name, own=bool(has_run), force=force)
    for suffix in ".index", ".meta", ".data-00000-of-00001":
        _check_output(path / f"{PREFIX}{suffix}", own=True, force=force)


def has_receipt(command: str, path: Path) -> bool:
    """Whether `command` wrote this file, just as it is now."""
    if not path.is_file() or path.stat().st_size > MAX_OUTPUT_BYTES:
        return False
    return _receipt(command, path, path.read_bytes()) in _receipts(path.parent)


def ever_written(command: str, path: Path) -> bool:
    """Whether `command` has a receipt for a file of this name, whatever that holds now."""
    return os.fsencode(f" {command} {path.name}\n") in _receipts(path.parent)


def _check_output(path: Path, *, own: bool, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuses unless a file may be written at `path`. `own` says that the command wrote it."""
    if not os.path.lexists(path):
        return
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "a device or a pipe"
        raise LenetError(f"{path} is {what}, so no file can be written in its place.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise LenetError(f"{path} is an input of this command, so it cannot be an output too.")
    if not (own or force):
        raise LenetError(
            f"{path} exists, and would be lost."
            f" Write elsewhere, or give {option('force', True)} to replace it."
        )


def _belongs_to_run(path: Path) -> bool:
    """Whether writing `path` would change a checkpoint, ours or not, or the record of its run."""
    folder = path.parent
    if folder.name == "variables" and (folder.parent / "saved_model.pb").is_file():
        return False  # A SavedModel keeps its weights as a checkpoint, but is no run.
    if path.name == STATE_FILE and is_state_file(path):
        return True
    if path.name in (STATE_FILE, *RECORDS):
        return bool(files_of(folder / PREFIX) or named_by_state(folder))
    if path.name in PICTURE_FILES and path.exists() and (folder / RECORD_FILE).is_file():
        return bool(files_of(folder / PREFIX))
    # The bare prefix counts too: a file of that name would be read in place of the checkpoint.
    prefix = prefix_of(path)
    return has_suffixed_files(prefix) or (prefix.is_file() and ".ckpt" in prefix.name)


def _receipt(command: str, path: Path, data: bytes) -> bytes:
    return os.fsencode(f"{digest(data)} {command} {path.name}\n")


def _receipts(folder: Path) -> bytes:
    return (folder / RECEIPTS).read_bytes() if (folder / RECEIPTS).is_file() else b""
