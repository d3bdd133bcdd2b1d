"""A trained model, as `tf_lenet.train` and `tf_lenet.load` return it."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tf_lenet import twin
from tf_lenet.arrays import Array, Arrays
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets import sources
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo
from tf_lenet.devices import Device
from tf_lenet.engine.interface import Engine
from tf_lenet.engine_choice import make_engine
from tf_lenet.errors import LenetError
from tf_lenet.maths import metrics
from tf_lenet.model_inputs import checked_images, checked_labels, checked_weights
from tf_lenet.options import option

if TYPE_CHECKING:
    import keras


class Model:
    """Its methods take one image or many, flat or square, as uint8, floats in 0..1 or booleans."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Arrays,
        data: DataInfo,
        record: RunRecord | None,
        engine: str,
        device: Device,
    ) -> None:
        self.architecture = architecture
        self.weights = {weight.name: weights[weight.name] for weight in architecture.weights}
        self.data = data
        self.record = record  # None for a checkpoint that we did not write.
        self.engine_name = engine
        self.device = device
        self._engine: Engine | None = None
        self._engine_weights: Arrays = {}  # A copy of those that the engine holds.
        self.use_data(None, None)

    @property
    def engine(self) -> Engine:
        """It follows `weights`, which a user may have changed since the last call."""
        held = self._engine_weights
        unchanged = held.keys() == self.weights.keys() and all(
            np.array_equal(held[name], self.weights[name]) for name in held
        )
        if self._engine is None or not unchanged:
            weights = checked_weights(self.weights, self.architecture)
            if self._engine is None:
                self._engine = make_engine(
                    self.engine_name, self.architecture, weights, self.device
                )
            else:
                self._engine.set_state(weights)
            self._engine_weights = weights
        return self._engine

    def logits(self, images: ArrayLike) -> Array:
        """[N, classes]."""
        return self.engine.finite_logits(checked_images(images, self.data))

    def predict(self, images: ArrayLike) -> Array:
        """Probabilities [N, classes], in the order of `model.data.class_names`."""
        return metrics.softmax(self.logits(images))

    def activations(self, images: ArrayLike) -> Arrays:
        """Each layer's output by its name, and then "logits" and "probabilities"."""
        checked, shaped_layers = checked_images(images, self.data), self.architecture.shaped_layers
        # TensorFlow's convolutions refuse an empty batch.
        empty = {s.layer.name: np.empty((0, *s.output_shape), np.float32) for s in shaped_layers}
        outputs = self.engine.activations(checked) if len(checked) else empty
        logits = metrics.checked_finite(outputs[shaped_layers[-1].layer.name])
        return outputs | {"logits": logits, "probabilities": metrics.softmax(logits)}

    def evaluate(
        self, images: ArrayLike | None = None, labels: ArrayLike | None = None
    ) -> dict[str, Any]:
        """Scores these images, or else the test set. Labels are class numbers, or one-hot."""
        if images is None and labels is None:
            return self.test()[0]
        if images is None or labels is None:
            raise LenetError("Give both images and labels, or neither.")
        logits = self.logits(images)
        numbers = checked_labels(labels, len(logits), self.data.classes)
        return metrics.evaluation(logits, numbers, self.data.class_names)

    def test(self) -> tuple[dict[str, Any], Array]:
        """The scores on the whole test set, and its logits in the order of the test file."""
        data = self.dataset()
        logits = self.engine.finite_logits(data.test_images)
        about = {"dataset": data.info.name, "engine": self.engine_name, "device": self.device}
        return about | metrics.evaluation(logits, data.test_labels, data.info.class_names), logits

    def to_keras(self) -> "keras.Sequential":
        """A new, ordinary Keras model with these weights: floats in 0..1 in, probabilities out."""
        return twin.build_model(self.architecture, checked_weights(self.weights, self.architecture))

    def use_data(self, name: str | None, data_dir: str | os.PathLike[str] | None) -> None:
        """Says where `dataset` finds the model's own data, or names others of the same sizes."""
        self._source = name, data_dir

    def dataset(self) -> Dataset:
        name, data_dir = self._source
        if NO_DATA in (self.data.name, name):
            raise LenetError(
                f"This needs data: give {option('dataset', 'NAME')}"
                f" or {option('data_dir', 'FOLDER')}."
            )
        if name is None or (name == self.data.name and data_dir is None):
            return sources.load_again(self.data, data_dir)
        data = sources.load_dataset(name, data_dir)
        if data.info.fingerprint == self.data.fingerprint and data.info != self.data:
            return sources.load_again(self.data, data_dir)  # Its own data, as it was then read.
        if (data.info.image_shape, data.info.classes) != (self.data.image_shape, self.data.classes):
            raise LenetError(f"The images or classes of {name} differ from {self.data.name}'s.")
        return data
