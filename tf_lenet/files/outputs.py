"""The one rule for outputs, which every command checks before it starts its work.

A command replaces only its own earlier output, unless it is given --force. Even then it never
replaces one of its inputs, a file of a run, or a folder.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tf_lenet.errors import LenetError
from tf_lenet.files import writing
from tf_lenet.files.checkpoint_files import belongs_to_run
from tf_lenet.files.record import digest

# A name or a format cannot show who wrote a file, nor that nobody has edited it since. So each
# output's checksum is noted in this hidden file beside it.
RECEIPTS = ".tf-lenet-outputs"
MAX_OUTPUT_BYTES = 2_000_000_000  # A larger file is none of ours, and is not read to find out.


def check_output(path: Path, *, own: bool, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuses unless a file may be written at `path`. `own` says that the command wrote it before.

    `train` alone calls this directly, since it replaces a run, and keeps a copy of it.
    """
    if not os.path.lexists(path):
        return
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "a device or a pipe"
        raise LenetError(f"{path} is {what}, so no file can be written in its place.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise LenetError(f"{path} is an input of this command, so it cannot be an output too.")
    if not (own or force):
        raise LenetError(
            f"{path} exists, and would be lost. Write elsewhere, or give --force to replace it."
        )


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
        for path in paths:
            if belongs_to_run(path):
                raise LenetError(
                    f"{path} belongs to a saved run, which {self._command} never changes."
                    " Write somewhere else."
                )
            check_output(path, own=self._is_own(path), force=self._force, inputs=self._inputs)

    def write(self, files: Mapping[Path, bytes]) -> None:
        self.check(files)  # Again, because a sweep's work can take hours.
        for path, data in files.items():
            # The receipt comes first, so that a crash cannot leave an output without one.
            receipt = _receipt(self._command, path, data)
            if receipt not in _receipts(path.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
                with (path.parent / RECEIPTS).open("ab") as receipts:
                    receipts.write(receipt)
            writing.replace_file(path, data)


def has_receipt(command: str, path: Path) -> bool:
    """Whether `command` wrote this file, just as it is now."""
    if not path.is_file() or path.stat().st_size > MAX_OUTPUT_BYTES:
        return False
    return _receipt(command, path, path.read_bytes()) in _receipts(path.parent)


def ever_written(command: str, path: Path) -> bool:
    """Whether `command` has a receipt for a file of this name, whatever that holds now."""
    return os.fsencode(f" {command} {path.name}\n") in _receipts(path.parent)


def _receipt(command: str, path: Path, data: bytes) -> bytes:
    return os.fsencode(f"{digest(data)} {command} {path.name}\n")


def _receipts(folder: Path) -> bytes:
    return (folder / RECEIPTS).read_bytes() if (folder / RECEIPTS).is_file() else b""
