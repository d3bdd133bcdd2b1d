"""A checkpoint's files read into memory, checked, with the run record if that belongs to them."""

import os
from dataclasses import dataclass
from pathlib import Path

from tf_lenet.checkpoints.file_names import RECORD_FILE, files_of, meta_of_another_step
from tf_lenet.checkpoints.finding import locate
from tf_lenet.checkpoints.record import RunRecord, digest, parse_record
from tf_lenet.disk.writing import Files
from tf_lenet.disk.wrong_downloads import describe_wrong_download
from tf_lenet.errors import LenetError

MAX_BYTES = 2_000_000_000
ATTEMPTS = 3


@dataclass(frozen=True)
class VerifiedCheckpoint:
    prefix: Path
    files: Files  # By suffix.
    record: RunRecord | None
    borrowed_meta: Path | None = None  # Where its .meta is from, if it has none of its own.

    @property
    def description(self) -> str:
        if self.record is None:
            return f"{self.prefix} has no run record."
        stage = "" if self.record.finished else f", unfinished at step {self.record.steps}"
        return f"{self.prefix} holds {self.record.recipe} on {self.record.dataset}{stage}."


def open_checkpoint(checkpoint: str | os.PathLike[str]) -> VerifiedCheckpoint:
    # A training may replace the files while they are read. Two equal reads rule out a mix.
    for _ in range(ATTEMPTS):
        try:
            if (contents := _read(checkpoint)) == _read(checkpoint):
                return _check(*contents)
        except FileNotFoundError:
            continue
    raise LenetError(f"The files of {checkpoint} keep changing. Try again.")


def _read(checkpoint: str | os.PathLike[str]) -> tuple[Path, Files, bytes | None]:
    prefix = locate(checkpoint)
    paths, record = files_of(prefix), prefix.parent / RECORD_FILE
    if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        raise LenetError(f"{prefix} is larger than the limit of {MAX_BYTES:,} bytes.")
    files = {suffix: path.read_bytes() for suffix, path in paths.items()}
    return prefix, files, record.read_bytes() if record.is_file() else None


def _check(prefix: Path, files: Files, record_data: bytes | None) -> VerifiedCheckpoint:
    if "" in files and ".index" in files:
        # An old single-file checkpoint and a newer one share this prefix. We never write the single
        # file, so beside a run record it is what the user copied in, and is the one meant. With no
        # record, take the newer one, as TensorFlow does.
        files = {k: v for k, v in files.items() if k == ".meta" or (k == "") == bool(record_data)}
    for suffix, data in files.items():
        if instead := describe_wrong_download(data[:200]):
            raise LenetError(f"{prefix}{suffix} is {instead}.")
    if "" not in files:
        _check_shards(prefix, files)
    if record_data is None:
        if ".meta" not in files and (meta := meta_of_another_step(prefix)):
            return VerifiedCheckpoint(prefix, files | {".meta": meta.read_bytes()}, None, meta)
        return VerifiedCheckpoint(prefix, files, None)

    record = parse_record(record_data, prefix.parent / RECORD_FILE)
    differing = [key for key, data in files.items() if digest(data) != record.sha256.get(key)]
    shards = [suffix for suffix in files if suffix.startswith(".data")]
    if "" in files or (".index" in differing and any(shard in differing for shard in shards)):
        # Another checkpoint was copied over ours, so the record does not describe these files.
        return VerifiedCheckpoint(prefix, files, None)
    if damaged := [suffix for suffix in differing if suffix in record.sha256]:
        raise LenetError(
            f"{prefix}{damaged[0]} is damaged, cut short or from another checkpoint:"
            f" it fails the checksum in {RECORD_FILE}."
        )
    return VerifiedCheckpoint(prefix, files, record)


def _check_shards(prefix: Path, files: Files) -> None:
    stem = ".data" if ".index" in files else ""
    count = max((int(suffix[-5:]) for suffix in files if suffix.startswith(f"{stem}-")), default=1)
    for shard in range(count):
        if (suffix := f"{stem}-{shard:05}-of-{count:05}") not in files:
            raise LenetError(f"The checkpoint is incomplete: {prefix}{suffix} is missing.")
