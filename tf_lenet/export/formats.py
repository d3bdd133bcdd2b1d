"""For each format: how to write a Keras model in it, and how to run that in its own runtime."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.lazy import grappler_cluster, keras, litert, onnxruntime
from tf_lenet.lazy import tensorflow as tf

KerasModel = Any
Runner = Callable[[Array], Array]


class Format(NamedTuple):
    suffix: str
    write: Callable[[KerasModel, Path], None]
    open: Callable[[Path], Runner]
    needs: tuple[str, ...] = ()  # Modules of the `export` extra.


def _signature(model: KerasModel) -> list[Any]:
    return [tf.TensorSpec(model.input_shape, tf.float32, name="images")]


def _open_keras(path: Path) -> Runner:
    model = keras.saving.load_model(path)
    return lambda images: np.asarray(model(images))


def _write_saved_model(model: KerasModel, path: Path) -> None:
    model.export(path, format="tf_saved_model", input_signature=_signature(model), verbose=False)


def _open_saved_model(path: Path) -> Runner:
    model = tf.saved_model.load(path)
    return lambda images: np.asarray(model.serve(images))


def _write_tflite(model: KerasModel, path: Path) -> None:
    _write_saved_model(model, source := path.with_suffix(".source"))
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(source)).convert())


def _open_tflite(path: Path) -> Runner:
    run = litert.Interpreter(model_path=str(path)).get_signature_runner("serving_default")
    return lambda images: np.asarray(*run(images=images).values())


def _write_onnx(model: KerasModel, path: Path) -> None:
    # tf2onnx runs TensorFlow's graph optimiser, which opens every card, even hidden ones, to learn
    # what the machine has. It is told that there is nothing.
    no_devices = functools.partial(grappler_cluster.Cluster, devices=[])
    with mock.patch("tensorflow.python.grappler.cluster.Cluster", no_devices):
        model.export(path, format="onnx", input_signature=_signature(model), verbose=False)


def _open_onnx(path: Path) -> Runner:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda images: np.asarray(session.run(None, {"images": images})[0])


FORMATS = {
    "keras": Format(".keras", lambda model, path: model.save(path), _open_keras),
    "saved_model": Format("", _write_saved_model, _open_saved_model),
    "tflite": Format(".tflite", _write_tflite, _open_tflite, ("ai_edge_litert",)),
    "onnx": Format(".onnx", _write_onnx, _open_onnx, ("tf2onnx", "onnxruntime")),
}
