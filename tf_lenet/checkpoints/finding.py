"""The checkpoint that a user means by a path: a prefix, one of its files, or a folder."""

import os
from pathlib import Path

from tf_lenet.checkpoints.file_names import (
    PREFIX,
    RECORD_FILE,
    STATE_FILE,
    UNFINISHED,
    files_of,
    has_suffixed_files,
    is_checkpoint,
    prefix_of,
)
from tf_lenet.checkpoints.state_file import named_by_state
from tf_lenet.errors import LenetError
from tf_lenet.options import command, option

DEFAULT_FOLDER = "checkpoints"
DEFAULT_CHECKPOINT = f"{DEFAULT_FOLDER}/{PREFIX}"
PRETRAINED = Path(__file__).parents[1] / "data" / "pretrained" / PREFIX


def locate(checkpoint: str | os.PathLike[str]) -> Path:
    """The prefix meant by a prefix, any of its files, its folder, or "pretrained"."""
    if checkpoint == "pretrained":
        return PRETRAINED
    path = Path(checkpoint).expanduser()
    if path.name in (STATE_FILE, RECORD_FILE) and path.is_file():
        path = path.parent
    prefix = prefix_of(path)
    if path.is_dir() and not is_checkpoint(prefix):
        if found := _in_folder(path) or _in_only_subfolder(path):
            return found
        prefix = path / PREFIX
    if is_checkpoint(prefix):
        return prefix
    # While a run is being replaced, the state file points to the old run's copy.
    if (named := named_by_state(prefix.parent)) and named.name == prefix.name:
        return named
    if files_of(prefix):
        raise LenetError(f"The checkpoint is incomplete: {prefix}.index is missing.")
    if (prefix.parent / UNFINISHED).is_dir():
        resume = command("train", resume=True, checkpoint_dir=str(prefix.parent))
        raise LenetError(f"The run in {prefix.parent} has not finished. Use `{resume}`.")
    raise LenetError(
        f"There is no checkpoint at {checkpoint}."
        f" Make one with `{command('train')}`, or use the one that comes with tf-lenet:"
        f" {option('checkpoint', 'pretrained')}."
    )


def _in_folder(folder: Path) -> Path | None:
    if named := named_by_state(folder):
        return named
    names = {prefix_of(path).name for path in folder.iterdir()}
    prefixes = sorted(
        name
        for name in names
        if not name.startswith(".") and (".ckpt" in name or has_suffixed_files(folder / name))
    )
    # A .meta with no weights of its own is the graph of the others.
    prefixes = [name for name in prefixes if is_checkpoint(folder / name)] or prefixes
    if len(prefixes) > 1 and PREFIX not in prefixes:
        raise LenetError(f"{folder} holds several checkpoints. Choose from {', '.join(prefixes)}.")
    if not prefixes:
        return None
    return locate(folder / (PREFIX if PREFIX in prefixes else prefixes[0]))


def _in_only_subfolder(folder: Path) -> Path | None:
    """For a downloaded project, which keeps its checkpoint in a folder such as Model/."""
    subfolders = [
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and (path / STATE_FILE).is_file()
    ]
    return _in_folder(subfolders[0]) if len(subfolders) == 1 else None
