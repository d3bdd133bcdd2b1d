"""Which kind of model a path names, told by the contents. This needs no TensorFlow."""

import os
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from tf_lenet.checkpoints.file_names import STATE_FILE, files_of, has_suffixed_files, prefix_of
from tf_lenet.checkpoints.finding import PRETRAINED
from tf_lenet.checkpoints.state_file import named_by_state
from tf_lenet.checkpoints.verifying import MAX_BYTES, VerifiedCheckpoint, open_checkpoint
from tf_lenet.disk.wrong_downloads import describe_wrong_download
from tf_lenet.errors import LenetError

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")
SUFFIXES = (".pb", ".h5", ".hdf5", ".keras")
HDF5, ZIP = b"\x89HDF\r\n\x1a\n", b"PK\x03\x04"
# Files that people take for a model that we read, by their suffixes.
OTHER_KINDS = {
    ".tflite": "a TFLite file", ".onnx": "an ONNX file", ".pt": "a PyTorch file",
    ".pth": "a PyTorch file", ".pkl": "a pickle", ".npz": "NumPy's", ".npy": "NumPy's",
    ".zip": "a zip archive", ".gz": "a gzip archive", ".json": "JSON, which holds no weights",
}  # fmt: skip


@runtime_checkable
class KerasModel(Protocol):
    """Enough to tell a `keras.Model` without importing Keras."""

    def get_config(self) -> Any: ...
    def get_layer(self) -> Any: ...


class ModelFile(NamedTuple):
    kind: Literal["frozen graph", "SavedModel", "Keras file"]
    path: Path


Source = VerifiedCheckpoint | ModelFile | KerasModel


def open_source(checkpoint: str | os.PathLike[str] | KerasModel) -> Source:
    if isinstance(checkpoint, KerasModel):
        return checkpoint
    path = Path(checkpoint).expanduser()
    found = None
    if checkpoint != "pretrained":
        found = _in_folder(path) if path.is_dir() else _as_model_file(path)
    return found or open_checkpoint(checkpoint)


def name_of(source: object) -> str:
    """For a record."""
    if not isinstance(source, VerifiedCheckpoint | ModelFile):
        return "a model in memory"
    path = source.path if isinstance(source, ModelFile) else source.prefix
    return "pretrained" if path == PRETRAINED else os.path.abspath(path)


def files_read(source: Source) -> list[Path]:
    if isinstance(source, VerifiedCheckpoint):
        return list(files_of(source.prefix).values())
    if not isinstance(source, ModelFile):
        return []
    variables = files_of(source.path.parent / "variables" / "variables")
    return [source.path, *(variables.values() if source.kind == "SavedModel" else [])]


def _in_folder(folder: Path) -> ModelFile | None:
    """A checkpoint in the folder comes first, then a SavedModel, and then a lone model file."""
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if named_by_state(folder) or any(".ckpt" in p.name or p.suffix == ".index" for p in paths):
        return None
    # TensorFlow Serving and Estimators keep each version in a numbered folder.
    versions = sorted(
        (p for p in paths if re.fullmatch(r"[0-9]+", p.name)), key=lambda p: -int(p.name)
    )
    for path in (place / name for place in [folder, *versions] for name in SAVED_MODEL_NAMES):
        if path.is_file():
            return _as_model_file(path)
    if any((path / STATE_FILE).is_file() for path in paths):
        return None
    models = [path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]
    if len(models) > 1:
        names = ", ".join(path.name for path in models)
        raise LenetError(f"{folder} holds several models. Choose from {names}.")
    return _as_model_file(models[0]) if models else None


def _as_model_file(path: Path) -> ModelFile | None:
    if not path.is_file() or has_suffixed_files(prefix_of(path)) or path.name == "run.json":
        return None
    with path.open("rb") as file:
        start = file.read(200)
    suffix = path.suffix.lower()
    if suffix in OTHER_KINDS and not start.startswith(HDF5):
        raise LenetError(
            f"{path} is {OTHER_KINDS[suffix]}. We read TensorFlow checkpoints, frozen .pb graphs,"
            " SavedModels, and Keras's .h5 and .keras files."
        )
    if suffix not in (*SUFFIXES, ".pbtxt") and not start.startswith((HDF5, ZIP)):
        return None  # The Saver's old single file may have any name.
    if instead := describe_wrong_download(start):
        raise LenetError(f"{path} is {instead}.")
    if path.stat().st_size > MAX_BYTES:
        raise LenetError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    if start.startswith((HDF5, ZIP)) or suffix not in (".pb", ".pbtxt"):
        return ModelFile("Keras file", path)
    return ModelFile("SavedModel" if path.name in SAVED_MODEL_NAMES else "frozen graph", path)
