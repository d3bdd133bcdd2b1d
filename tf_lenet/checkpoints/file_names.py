"""What the files of a checkpoint and of a run are called. No path is taken as a glob.

A Saver's checkpoint is several files that share a prefix, such as LeNet-5.ckpt, and differ in their
suffix: .index lists the variables, .data-* holds their values, and .meta holds the graph.
"""

import re
from pathlib import Path

PREFIX = "LeNet-5.ckpt"
STATE_FILE = "checkpoint"  # The Saver's note of a folder's newest checkpoint.
RECORD_FILE = "run.json"
NAMES_FILE = "class_names.json"  # In an export, which has no record.
HISTORY_FILE, EVENTS_FILE = "history.csv", "events.out.tfevents.lenet"
RECORDS = RECORD_FILE, HISTORY_FILE, EVENTS_FILE
PICTURE_FILES = SAMPLE_FILE, CURVES_FILE = "sample.png", "training.png"
EARLIER, UNFINISHED = "earlier", "unfinished"  # Subfolders of a run folder.

# The old format has one file, with no suffix, or shards such as -00000-of-00002.
SUFFIX = r"\.index|\.meta|(?:\.data)?-[\d?]{5}-of-\d{5}"


def files_of(prefix: Path) -> dict[str, Path]:
    """By suffix. The Saver's old single-file format has the suffix ""."""
    pattern = re.compile(f"{re.escape(prefix.name)}({SUFFIX}|)")
    paths = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    return {m[1]: path for path in paths if (m := pattern.fullmatch(path.name)) and path.is_file()}


def is_checkpoint(prefix: Path) -> bool:
    return any(suffix in ("", ".index") or suffix.startswith("-") for suffix in files_of(prefix))


def meta_of_another_step(prefix: Path) -> Path | None:
    """Scripts often write the graph once: for model-200, as model-0.meta or as model.meta."""
    stem = re.sub(r"-\d+$", "", prefix.name)
    pattern = re.compile(rf"{re.escape(stem)}(?:-(\d+))?\.meta")
    steps = {
        path: int(m[1] or 0)
        for path in prefix.parent.iterdir()
        if (m := pattern.fullmatch(path.name))
    }
    return max(steps, key=lambda path: steps[path], default=None)


def has_suffixed_files(prefix: Path) -> bool:
    return any(Path(f"{prefix}{suffix}").is_file() for suffix in (".index", ".meta"))


def prefix_of(path: Path) -> Path:
    return Path(re.sub(f"({SUFFIX})$", "", str(path)))
