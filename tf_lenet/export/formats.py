"""For each format: how to write a model in it, and how to run that in its own runtime."""

import functools
import json
import runpy
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from tf_lenet import export
from tf_lenet.arrays import Array
from tf_lenet.checkpoints.file_names import NAMES_FILE, PREFIX, STATE_FILE
from tf_lenet.descriptions.data import numbered
from tf_lenet.export.trained import Trained, twin_of
from tf_lenet.lazy import grappler_cluster, keras, litert, onnx, onnxruntime
from tf_lenet.lazy import tensorflow as tf

Runner = Callable[[Array], Array]  # From images to probabilities.
SOURCE_FILE, WEIGHTS_FILE = "model.py", "model.weights.h5"


class Format(NamedTuple):
    default: str  # The name of the file or folder, if the user gives none.
    write: Callable[[Trained, Path], None]
    open: Callable[[Path], Runner]
    needs: tuple[str, ...] = ()  # Modules of the `export` extra.
    files: tuple[str, ...] = ()  # If it is a folder. Without the last of them, it cannot be loaded.

    @property
    def suffix(self) -> str:
        return Path(self.default).suffix


def _keras_export(twin: Any, path: Path, format: str, batch: int | None = None) -> None:
    images = tf.TensorSpec((batch, *twin.input_shape[1:]), tf.float32, name="images")
    twin.export(path, format=format, input_signature=[images], verbose=False)


def _write_keras(model: Trained, path: Path) -> None:
    twin_of(model).save(path)


def _open_keras(path: Path) -> Runner:
    model = keras.saving.load_model(path)
    return lambda images: np.asarray(model(images))


def _write_saved_model(model: Trained, path: Path) -> None:
    _keras_export(twin_of(model), path, "tf_saved_model")


def _open_saved_model(path: Path) -> Runner:
    model = tf.saved_model.load(path)
    return lambda images: np.asarray(model.serve(images))


def tflite_converter(twin: Any, path: Path, batch: int | None = None) -> Any:
    """It converts a SavedModel, which is put beside `path`."""
    _keras_export(twin, source := path.with_suffix(".source"), "tf_saved_model", batch)
    return tf.lite.TFLiteConverter.from_saved_model(str(source))


def _write_tflite(model: Trained, path: Path) -> None:
    path.write_bytes(tflite_converter(twin_of(model), path).convert())


def _open_tflite(path: Path) -> Runner:
    run = litert.Interpreter(model_path=str(path)).get_signature_runner("serving_default")
    return lambda images: np.asarray(*run(images=images).values())


def _write_onnx(model: Trained, path: Path) -> None:
    # tf2onnx runs TensorFlow's graph optimiser, which opens every card, even hidden ones, to learn
    # what the machine has. It is told that there is nothing.
    no_devices = functools.partial(grappler_cluster.Cluster, devices=[])
    with mock.patch("tensorflow.python.grappler.cluster.Cluster", no_devices):
        _keras_export(twin_of(model), path, "onnx")
    made = onnx.load(path)
    (output,) = made.graph.output
    (last,) = (node for node in made.graph.node if output.name in node.output)
    last.output[0] = output.name = "probabilities"
    made.metadata_props.add(key="class_names", value=json.dumps(model.data.class_names))
    onnx.save(made, path)


def _open_onnx(path: Path) -> Runner:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda images: np.asarray(session.run(["probabilities"], {"images": images})[0])


def _write_python(model: Trained, path: Path) -> None:
    path.mkdir()
    (path / SOURCE_FILE).write_text(export.keras_source(model, WEIGHTS_FILE), encoding="utf-8")
    twin_of(model).save_weights(path / WEIGHTS_FILE)


def _open_python(path: Path) -> Runner:
    model = runpy.run_path(str(path / SOURCE_FILE))["load_model"]()
    return lambda images: np.asarray(model(images))


def add_class_names(path: Path, format: str, names: tuple[str, ...]) -> None:
    """ONNX and Python source hold them already."""
    text = json.dumps(names).encode()
    if listed := [name for name in FORMATS[format].files if name.endswith(NAMES_FILE)]:
        (path / listed[0]).parent.mkdir(exist_ok=True)
        (path / listed[0]).write_bytes(text)
    elif format in ("keras", "tflite") and names != numbered(len(names)):
        # A .keras file is a zip archive. TFLite keeps such files in one that follows the model.
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(zipfile.ZipInfo(NAMES_FILE), text)


FORMATS = {
    "keras": Format("LeNet-5.keras", _write_keras, _open_keras),
    "saved_model": Format(
        "LeNet-5",
        _write_saved_model,
        _open_saved_model,
        files=(
            "variables/variables.data-00000-of-00001",
            "variables/variables.index",
            f"assets.extra/{NAMES_FILE}",
            "fingerprint.pb",
            "saved_model.pb",
        ),
    ),
    "tflite": Format("LeNet-5.tflite", _write_tflite, _open_tflite, ("ai_edge_litert",)),
    "onnx": Format("LeNet-5.onnx", _write_onnx, _open_onnx, ("tf2onnx", "onnxruntime")),
    "python": Format("lenet5", _write_python, _open_python, files=(WEIGHTS_FILE, SOURCE_FILE)),
    "checkpoint": Format(
        "LeNet-5-checkpoint",
        # Naming these functions loads TensorFlow, so that waits until they are called.
        lambda model, path: export.write_checkpoint(model, path),
        lambda path: export.open_checkpoint(path),
        files=(
            NAMES_FILE,
            STATE_FILE,
            f"{PREFIX}.meta",
            f"{PREFIX}.data-00000-of-00001",
            f"{PREFIX}.index",
        ),
    ),
}
