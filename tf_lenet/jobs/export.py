"""`export`: the twin in another format, proven in that format's own runtime before it is kept."""

import importlib.util
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array, as_floats
from tf_lenet.descriptions.layers import Shape
from tf_lenet.errors import LenetError
from tf_lenet.files import writing
from tf_lenet.files.datasets import load_dataset
from tf_lenet.jobs.export_formats import FORMATS
from tf_lenet.jobs.model import Model
from tf_lenet.runtime import silenced

TOLERANCE = 1e-5


def plan_export(format: str | None, output: str | None, force: bool) -> tuple[str, Path]:
    """The format and the path, either of which may follow from the other, checked to be usable."""
    by_suffix = {details.suffix: name for name, details in FORMATS.items()}
    format = format or by_suffix.get(Path(output or "model.keras").suffix)
    if format is None:
        raise LenetError(f"Give --format: one of {', '.join(FORMATS)}.")
    path = Path(output or f"LeNet-5{FORMATS[format].suffix}").expanduser()
    if format == "keras" and path.suffix != ".keras":
        raise LenetError(f"Keras loads only files whose names end in .keras, unlike {path}.")
    if missing := [name for name in FORMATS[format].needs if not importlib.util.find_spec(name)]:
        raise LenetError(
            f"{format} needs {' and '.join(missing)}. Install the extra: pip install '.[export]'."
        )
    if path.exists() and not force:
        raise LenetError(f"{path} exists. Give --force to replace it.")
    if path.is_dir() and any(path.iterdir()) and not (path / "saved_model.pb").is_file():
        raise LenetError(f"{path} is a folder of other things, which --force does not replace.")
    return format, path


def export(model: Model, format: str, path: Path) -> dict[str, Any]:
    images = _trial_images(model.data.image_shape)
    # TensorFlow would take the user's path as a glob, so it works in a private folder.
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder, f"model{FORMATS[format].suffix}")
        twin = model.to_keras()
        with silenced():
            FORMATS[format].write(twin, made)
            run = FORMATS[format].open(made)
            answers = np.concatenate([run(images[:1]), run(images[1:])])
        difference = float(np.abs(answers - model.predict(images)).max())
        if not difference <= TOLERANCE:
            raise LenetError(
                f"The {format} model's probabilities differ from the checkpoint's by"
                f" {difference:.1e}, more than {TOLERANCE:g}. Nothing was written."
            )
        with writing.scratch_folder(path.parent) as scratch:
            shutil.move(made, scratch / "new")
            if path.is_dir() or (path.exists() and (scratch / "new").is_dir()):
                writing.move(path, scratch / "old")  # A rename replaces only a file, by a file.
            writing.move(scratch / "new", path)
    return {
        "output": str(path),
        "format": format,
        "input_shape": model.data.image_shape,
        "difference": difference,
        "tolerance": TOLERANCE,
    }


def _trial_images(shape: Shape) -> Array:
    """Digits stretched to any input. They need no download, and are more like data than noise."""
    digits = as_floats(load_dataset("mnist").test_images[:64])
    rows, columns = (np.arange(side) * 28 // side for side in shape[:2])
    tints = np.random.default_rng(0).uniform(0.5, 1, (len(digits), 1, 1, shape[2]))
    images: Array = digits[:, rows][:, :, columns] * (tints / tints.max(axis=3, keepdims=True))
    return images.astype(np.float32)
