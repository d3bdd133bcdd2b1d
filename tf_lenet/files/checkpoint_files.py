"""Which files make up a checkpoint, given a path as users have it. No path is taken as a glob."""

import codecs
import os
import re
from pathlib import Path, PureWindowsPath

from tf_lenet.errors import LenetError

PREFIX = "LeNet-5.ckpt"
DEFAULT_FOLDER = "checkpoints"
DEFAULT_CHECKPOINT = f"{DEFAULT_FOLDER}/{PREFIX}"
PRETRAINED = Path(__file__).parents[1] / "data" / "pretrained" / PREFIX
STATE_FILE = "checkpoint"  # The Saver's note of a folder's newest checkpoint.
RECORD_FILE = "run.json"
HISTORY_FILE, EVENTS_FILE = "history.csv", "events.out.tfevents.lenet"
PICTURE_FILES = SAMPLE_FILE, CURVES_FILE = "sample.png", "training.png"
EARLIER, UNFINISHED = "earlier", "unfinished"  # Subfolders of a run folder.

SUFFIX = r"\.index|\.meta|\.data-\d{5}-of-\d{5}"


def files_of(prefix: Path) -> dict[str, Path]:
    """By suffix. The Saver's old single-file format has the suffix ""."""
    pattern = re.compile(f"{re.escape(prefix.name)}({SUFFIX}|)")
    paths = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    return {m[1]: path for path in paths if (m := pattern.fullmatch(path.name)) and path.is_file()}


def is_checkpoint(prefix: Path) -> bool:
    return prefix.is_file() or Path(f"{prefix}.index").is_file()


def belongs_to_run(path: Path) -> bool:
    """Whether writing `path` would change a checkpoint, ours or not, or the record of its run."""
    folder = path.parent
    if folder.name == "variables" and (folder.parent / "saved_model.pb").is_file():
        return False  # A SavedModel keeps its weights as a checkpoint, but is no run.
    if path.name == STATE_FILE and is_state_file(path):
        return True
    if path.name in (STATE_FILE, RECORD_FILE, HISTORY_FILE, EVENTS_FILE):
        return bool(files_of(folder / PREFIX) or named_by_state(folder))
    # The bare prefix counts too: a file of that name would be read in place of the checkpoint.
    prefix = Path(re.sub(f"({SUFFIX})$", "", str(path)))
    return _has_suffixed_files(prefix) or (prefix.is_file() and ".ckpt" in prefix.name)


def is_state_file(path: Path) -> bool:
    return _state_entry(path) is not None


def _state_entry(path: Path) -> bytes | None:
    """The newest checkpoint's path, as the state file spells it."""
    if not path.is_file():
        return None
    with path.open("rb") as file:  # Somebody's file of this name may be of any size.
        match = re.search(rb'\bmodel_checkpoint_path: "(.+)"', file.read(100_000))
    return match[1] if match else None


def state_text(relative_prefix: str) -> bytes:
    return (
        f'model_checkpoint_path: "{relative_prefix}"\n'
        f'all_model_checkpoint_paths: "{relative_prefix}"\n'
    ).encode()


def named_by_state(folder: Path) -> Path | None:
    """The checkpoint in `folder` that its state file names, whatever computer wrote that."""
    if not (entry := _state_entry(folder / STATE_FILE)):
        return None
    named = PureWindowsPath(os.fsdecode(codecs.escape_decode(entry)[0]))  # Reads / and \.
    places = [folder / named.name]
    if not named.anchor and ".." not in named.parts:
        places.append(folder.joinpath(*named.parts))
    return next(filter(is_checkpoint, places), None)


def locate(checkpoint: str | os.PathLike[str]) -> Path:
    """The prefix meant by a prefix, any of its files, its folder, or "pretrained"."""
    if checkpoint == "pretrained":
        return PRETRAINED
    path = Path(checkpoint).expanduser()
    if path.name in (STATE_FILE, RECORD_FILE) and path.is_file():
        path = path.parent
    prefix = Path(re.sub(f"({SUFFIX})$", "", str(path)))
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
        raise LenetError(f"The run in {prefix.parent} has not finished. Use `train --resume`.")
    raise LenetError(
        f"There is no checkpoint at {checkpoint}."
        " Make one with `train`, or use the one that comes with tf-lenet: --checkpoint=pretrained."
    )


def _in_folder(folder: Path) -> Path | None:
    if named := named_by_state(folder):
        return named
    names = {re.sub(f"({SUFFIX})$", "", path.name) for path in folder.iterdir()}
    prefixes = sorted(
        name
        for name in names
        if not name.startswith(".") and (".ckpt" in name or _has_suffixed_files(folder / name))
    )
    if len(prefixes) > 1 and PREFIX not in prefixes:
        raise LenetError(f"{folder} holds several checkpoints. Choose from {', '.join(prefixes)}.")
    if not prefixes:
        return None
    return locate(folder / (PREFIX if PREFIX in prefixes else prefixes[0]))


def _has_suffixed_files(prefix: Path) -> bool:
    return any(Path(f"{prefix}{suffix}").is_file() for suffix in (".index", ".meta"))


def _in_only_subfolder(folder: Path) -> Path | None:
    """For a downloaded project, which keeps its checkpoint in a folder such as Model/."""
    subfolders = [
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and (path / STATE_FILE).is_file()
    ]
    return _in_folder(subfolders[0]) if len(subfolders) == 1 else None
