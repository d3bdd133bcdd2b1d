"""`export`: a model in another format, proven in that format's own runtime before it is kept."""

import importlib.util
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array, as_floats
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.layers import Shape
from tf_lenet.devices.placing import placed_on
from tf_lenet.disk import writing
from tf_lenet.errors import LenetError
from tf_lenet.export.formats import FORMATS, add_class_names
from tf_lenet.export.quantizing import write_int8
from tf_lenet.export.trained import Trained
from tf_lenet.options import how_to_install, option
from tf_lenet.outputs import Outputs
from tf_lenet.silence import silenced

TOLERANCE = 1e-5


class Export:
    """Making this checks the format and the path, either of which may follow from the other."""

    def __init__(
        self,
        format: str | None,
        output: str | None,
        force: bool,
        inputs: Iterable[Path] = (),
        quantize: str | None = None,
    ) -> None:
        if format not in (None, *FORMATS) or quantize not in (None, "int8"):
            raise LenetError(
                f"{option('format')} must be one of {', '.join(FORMATS)},"
                f" and {option('quantize')} int8."
            )
        if quantize and format not in (None, "tflite"):
            raise LenetError(
                f"{option('quantize')} writes only tflite. Leave out {option('format', format)}."
            )
        by_suffix = {details.suffix: name for name, details in FORMATS.items() if details.suffix}
        suffix = Path(output or "model.keras").suffix
        implied = by_suffix.get(suffix) if suffix else "saved_model"
        format = "tflite" if quantize else format or implied
        if format is None:
            raise LenetError(f"Give {option('format')}: one of {', '.join(FORMATS)}.")
        path = Path(output or FORMATS[format].default).expanduser()
        if format == "python" and path.suffix == ".py":
            raise LenetError(f"The python format is a folder, with model.py in it, unlike {path}.")
        if format == "keras" and path.suffix != ".keras":
            raise LenetError(f"Keras loads only files whose names end in .keras, unlike {path}.")
        if by_suffix.get(path.suffix, format) != format:
            raise LenetError(
                f"{path} would pass for a {by_suffix[path.suffix]} file, not {format}."
            )
        if missing := [n for n in FORMATS[format].needs if not importlib.util.find_spec(n)]:
            raise LenetError(
                f"{format} needs {' and '.join(missing)}, so {how_to_install('export')}."
            )
        self.format, self.path, self.quantize = format, path, quantize

        files = [path / name for name in FORMATS[format].files]
        self._targets = files if files and path.is_dir() else [path]
        if files and path.is_dir() and any(path.iterdir()) and not any(map(Path.exists, files)):
            raise LenetError(f"{path} is a folder of other things. Choose a new one.")
        # An earlier export may be in use somewhere, so not even that counts as ours to replace.
        self._outputs = Outputs(
            "export", self._targets, force=force, inputs=inputs, is_own=lambda _: False
        )

    def write(self, model: Trained) -> dict[str, Any]:
        details = FORMATS[self.format]
        # TensorFlow would take the user's path as a glob, so it works in a private folder.
        with tempfile.TemporaryDirectory() as folder, placed_on("cpu"):
            made = Path(folder, details.default)
            figures = write_int8(model, made) if self.quantize else self._write_exactly(model, made)
            add_class_names(made, self.format, model.data.class_names)
            self._outputs.check(self._targets)
            _move_into_place(made, self.path, details.files)
        if self.format == "checkpoint":
            # Only its receipts tell it from somebody's trained checkpoint, which is never replaced.
            for name in details.files:
                self._outputs.note_receipt(self.path / name, (self.path / name).read_bytes())
        return {
            "output": str(self.path),
            "format": self.format,
            "quantize": self.quantize,
            "input_shape": model.architecture.input_shape,
            "class_names": model.data.class_names,
            **figures,
        }

    def _write_exactly(self, model: Trained, made: Path) -> dict[str, Any]:
        details, images = FORMATS[self.format], _trial_images(model.architecture.input_shape)
        with silenced():
            details.write(model, made)
            run = details.open(made)
            answers = np.concatenate([run(images[:1]), run(images[1:])])
        difference = float(np.abs(answers - model.engine.probabilities(images)).max())
        if not difference <= TOLERANCE:
            raise LenetError(
                f"The {self.format} model's probabilities differ from the checkpoint's by"
                f" {difference:.1e}, more than {TOLERANCE:g}. Nothing was written."
            )
        return {"difference": difference, "tolerance": TOLERANCE}


def _move_into_place(made: Path, path: Path, files: tuple[str, ...]) -> None:
    with writing.scratch_folder(path if path.is_dir() else path.parent) as scratch:
        new = Path(shutil.move(made, scratch / "new"))  # Now it is on the right disk.
        if not path.is_dir():
            if new.is_dir():
                path.unlink(missing_ok=True)  # A rename replaces a file only by a file.
            writing.move(new, path)
            return
        # The rest of the folder stays. One file goes first and comes last, so that a crash cannot
        # leave one model's graph with another's weights.
        (path / files[-1]).unlink(missing_ok=True)
        for name in files:
            (path / name).parent.mkdir(exist_ok=True)
            writing.move(new / name, path / name)


def _trial_images(shape: Shape) -> Array:
    """Digits stretched to any input. They need no download, and are more like data than noise."""
    digits = as_floats(load_dataset("mnist").test_images[:64])
    rows, columns = (np.arange(side) * 28 // side for side in shape[:2])
    tints = np.random.default_rng(0).uniform(0.5, 1, (len(digits), 1, 1, shape[2]))
    images: Array = digits[:, rows][:, :, columns] * (tints / tints.max(axis=3, keepdims=True))
    return images.astype(np.float32)
