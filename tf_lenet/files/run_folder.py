"""The folder that `train` writes in. At every moment it holds one whole model, and loses none.

LeNet-5.ckpt.*, run.json, ...    the newest finished run
unfinished/step-N/               the latest save of a run under way
earlier/run-N/                   every run that was replaced or left unfinished
"""

import contextlib
import re
import shutil
from pathlib import Path
from typing import Self

import filelock

from tf_lenet.errors import LenetError
from tf_lenet.files import writing
from tf_lenet.files.checkpoint_files import (
    EARLIER,
    PREFIX,
    STATE_FILE,
    UNFINISHED,
    files_of,
    is_checkpoint,
    named_by_state,
    state_text,
)
from tf_lenet.files.writing import Files

# A reader takes a checkpoint to be there if one of these is.
MARKERS = (f"{PREFIX}.index", PREFIX)


class RunFolder:
    """Holds the folder's lock while it is open as a context manager."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = filelock.FileLock(path / ".lock", blocking=False)

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise LenetError(
                f"Another training is using {self.path}. Wait, or give another --checkpoint_dir."
            ) from None
        except OSError as error:
            raise LenetError(f"Cannot write in {self.path}: {error.strerror}.") from None
        try:
            for pattern in ("", f"{EARLIER}/", f"{UNFINISHED}/"):  # What a killed save left.
                for leftover in self.path.glob(f"{pattern}{writing.SCRATCH}*"):
                    shutil.rmtree(leftover)
            writing.check_writable(self.path)
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def unfinished(self) -> Path | None:
        """The prefix of the latest save of a run that has not finished."""
        saves = _numbered(self.path / UNFINISHED, "step")
        return saves[max(saves)] / PREFIX if saves else None

    def save_unfinished(self, step: int, files: Files) -> Path:
        older = _numbered(self.path / UNFINISHED, "step")
        save = self.path / UNFINISHED / f"step-{step}"
        if step not in older:
            writing.create_folder(save, files)
        for path in set(older.values()) - {save}:
            writing.remove_folder(path)
        return save

    def shelve_unfinished(self) -> Path:
        """Moves an interrupted run to a run folder of its own, where it can still be resumed."""
        shelf = self._next_earlier()
        shelf.mkdir(parents=True)
        writing.move(self.path / UNFINISHED, shelf / UNFINISHED)
        return shelf

    def publish(self, files: Files) -> Path | None:
        """Makes `files` the folder's run. Returns where the one before it is kept, if any."""
        current = [*files_of(self.path / PREFIX).values()]
        current += [self.path / name for name in files if (self.path / name).is_file()]
        with writing.scratch_folder(self.path) as scratch:
            # All that needs room on the disk comes first.
            writing.write_files(scratch, files)
            kept = self._keep_copy(current)
            if kept and is_checkpoint(kept / PREFIX):
                pointer = state_text(f"{EARLIER}/{kept.name}/{PREFIX}")
                writing.replace_file(self.path / STATE_FILE, pointer)

            # Without a marker, readers follow the state file to the copy. The new marker then
            # arrives after the files that it stands for.
            for path in sorted(current, key=lambda path: path.name not in MARKERS):
                if path.name != STATE_FILE:
                    path.unlink(missing_ok=True)
            writing.sync_folder(self.path)
            for name in sorted(files, key=lambda name: (name == STATE_FILE, name in MARKERS)):
                writing.move(scratch / name, self.path / name)
        for save in _numbered(self.path / UNFINISHED, "step").values():
            writing.remove_folder(save)
        with contextlib.suppress(OSError):  # It stays if it holds anything of the user's.
            (self.path / UNFINISHED).rmdir()
        return kept

    def _keep_copy(self, current: list[Path]) -> Path | None:
        named = named_by_state(self.path)  # Somebody else's checkpoint may have any name.
        if named and named.parent == self.path:
            current = [*current, *files_of(named).values()]
        elif named and named.parents[1] == self.path / EARLIER:
            return named.parent  # An interrupted save made the copy, and left only fragments.
        if {path.name for path in current} <= {STATE_FILE}:
            return None
        kept = self._next_earlier()
        writing.create_folder(kept, {path.name: path.read_bytes() for path in current})
        return kept

    def _next_earlier(self) -> Path:
        number = max(_numbered(self.path / EARLIER, "run"), default=0) + 1
        return self.path / EARLIER / f"run-{number}"


def _numbered(folder: Path, word: str) -> dict[int, Path]:
    paths = folder.iterdir() if folder.is_dir() else []
    return {int(m[1]): path for path in paths if (m := re.fullmatch(rf"{word}-(\d+)", path.name))}
