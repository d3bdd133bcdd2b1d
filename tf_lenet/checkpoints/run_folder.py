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

from tf_lenet.checkpoints.file_names import (
    EARLIER,
    PREFIX,
    RECORDS,
    STATE_FILE,
    UNFINISHED,
    files_of,
    is_checkpoint,
)
from tf_lenet.checkpoints.state_file import named_by_state, state_text
from tf_lenet.disk import writing
from tf_lenet.disk.writing import Files
from tf_lenet.errors import LenetError
from tf_lenet.options import option

# A reader takes the checkpoint to exist once one of these files does, so they are removed first and
# written after the data.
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
                f"Another training is using {self.path}."
                f" Wait, or give another {option('checkpoint_dir')}."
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
        saves = self._saves()
        return saves[max(saves)] / PREFIX if saves else None

    def save_unfinished(self, step: int, files: Files) -> Path:
        older = self._saves()
        save = self.path / UNFINISHED / f"step-{step}"
        if step not in older:
            if save.exists():  # It is the user's, or a killed removal left it.
                self._shelve(save)
            writing.create_folder(save, files)
        for path in set(older.values()) - {save}:
            _remove_save(path)
        return save

    def shelve_unfinished(self) -> Path:
        """Moves an interrupted run to a run folder of its own, where it can still be resumed."""
        return self._shelve(*self._saves().values())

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

            # Remove the old marker first: from then on, readers follow the state file to the copy.
            # The new marker arrives only when the other new files are in place, and the state file
            # last. So a crash at any point leaves a whole checkpoint to be found.
            for path in sorted(current, key=lambda path: path.name not in MARKERS):
                if path.name != STATE_FILE:
                    path.unlink(missing_ok=True)
            writing.sync_folder(self.path)
            for name in sorted(files, key=lambda name: (name == STATE_FILE, name in MARKERS)):
                writing.move(scratch / name, self.path / name)
        for save in self._saves().values():
            _remove_save(save)
        with contextlib.suppress(OSError):  # It stays if it holds anything of the user's.
            (self.path / UNFINISHED).rmdir()
        return kept

    def _saves(self) -> dict[int, Path]:
        numbered = _numbered(self.path / UNFINISHED, "step")
        return {step: path for step, path in sorted(numbered.items()) if files_of(path / PREFIX)}

    def _shelve(self, *saves: Path) -> Path:
        shelf = self.next_earlier()
        (shelf / UNFINISHED).mkdir(parents=True)
        for save in saves:
            writing.move(save, shelf / UNFINISHED / save.name)
        return shelf

    def _keep_copy(self, current: list[Path]) -> Path | None:
        named = named_by_state(self.path)  # Somebody else's checkpoint may have any name.
        if named and named.parent == self.path:
            current = [*current, *files_of(named).values()]
        elif named and named.parents[1] == self.path / EARLIER:
            return named.parent  # An interrupted save made the copy, and left only fragments.
        if not current:
            return None
        kept = self.next_earlier()
        writing.create_folder(kept, {path.name: path.read_bytes() for path in current})
        return kept

    def next_earlier(self) -> Path:
        number = max(_numbered(self.path / EARLIER, "run"), default=0) + 1
        return self.path / EARLIER / f"run-{number}"


def _remove_save(save: Path) -> None:
    """Removes a save in one step, so no half is seen. If the user added files, only ours go."""
    own = [*files_of(save / PREFIX).values(), *(save / name for name in (STATE_FILE, *RECORDS))]
    if set(save.iterdir()) <= set(own):
        writing.remove_folder(save)
    else:
        for path in own:
            path.unlink(missing_ok=True)


def _numbered(folder: Path, word: str) -> dict[int, Path]:
    paths = folder.iterdir() if folder.is_dir() else []
    return {int(m[1]): path for path in paths if (m := re.fullmatch(rf"{word}-(\d+)", path.name))}
