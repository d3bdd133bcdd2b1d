"""The file named `checkpoint`, in which a Saver notes the newest checkpoint of its folder."""

import codecs
import os
import re
from pathlib import Path, PureWindowsPath

from tf_lenet.checkpoints.file_names import STATE_FILE, is_checkpoint, prefix_of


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
    # The path is escaped like a C string. PureWindowsPath splits at both / and \, so it reads a
    # path from any system.
    named = PureWindowsPath(os.fsdecode(codecs.escape_decode(entry)[0]))
    candidates = [prefix_of(folder / named.name)]  # For shards, it names them all by a pattern.
    if not named.anchor and ".." not in named.parts:
        candidates.append(folder.joinpath(*named.parts))
    return next(filter(is_checkpoint, candidates), None)
