"""A trained model, as `tf_lenet.train` and `tf_lenet.load` return it."""

import functools
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo
from tf_lenet.descriptions.layers import show_shape
from tf_lenet.errors import LenetError
from tf_lenet.files import datasets
from tf_lenet.files.record import RunRecord
from tf_lenet.jobs.engines import make_engine
from tf_lenet.maths import metrics
from tf_lenet.maths.engine import Engine
from tf_lenet.runtime import Device

if TYPE_CHECKING:
    import keras


class Model:
    """Its methods take one image or many, flat or square, as uint8 or as floats in 0..1."""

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
        self.use_data(None, None)

    @functools.cached_property
    def engine(self) -> Engine:
        return make_engine(self.engine_name, self.architecture, self.weights, self.device)

    def logits(self, images: ArrayLike) -> Array:
        """[N, classes]."""
        return self.engine.logits(self._checked(images))

    def predict(self, images: ArrayLike) -> Array:
        """Probabilities [N, classes], in the order of `model.data.class_names`."""
        return metrics.softmax(self.logits(images))

    def activations(self, images: ArrayLike) -> Arrays:
        """Each layer's output by its name, and then "logits" and "probabilities"."""
        outputs = self.engine.activations(self._checked(images))
        logits = outputs[self.architecture.layers[-1].name]
        return outputs | {"logits": logits, "probabilities": metrics.softmax(logits)}

    def evaluate(
        self, images: ArrayLike | None = None, labels: ArrayLike | None = None
    ) -> dict[str, Any]:
        """Scores these images, or else the test set. Labels are class numbers, or one-hot."""
        if images is None and labels is None:
            return self.test()[0]
        if images is None or labels is None:
            raise LenetError("Give both images and labels, or neither.")
        logits, classes = self.logits(images), self.data.classes
        numbers = np.atleast_1d(labels)
        if numbers.shape == logits.shape:
            numbers = numbers.argmax(axis=1)
        if not 0 < numbers.size == len(logits) or not np.isin(numbers, range(classes)).all():
            raise LenetError(f"Give each of the images one label, from 0 to {classes - 1}.")
        return metrics.evaluation(logits, numbers.ravel().astype(np.int64), self.data.class_names)

    def test(self) -> tuple[dict[str, Any], Array]:
        """The scores on the whole test set, and its logits in the order of the test file."""
        data = self.dataset()
        logits = self.logits(data.test_images)
        about = {"dataset": data.info.name, "engine": self.engine_name, "device": self.device}
        return about | metrics.evaluation(logits, data.test_labels, data.info.class_names), logits

    def to_keras(self) -> "keras.Sequential":
        """A new, ordinary Keras model with these weights: floats in 0..1 in, probabilities out."""
        from tf_lenet.twin.model import build_model

        return build_model(self.architecture, self.weights)

    def use_data(self, name: str | None, data_dir: str | os.PathLike[str] | None) -> None:
        """Says where `dataset` finds the model's own data, or names others of the same sizes."""
        self._source = name, data_dir

    def dataset(self) -> datasets.Dataset:
        name, data_dir = self._source
        if NO_DATA in (self.data.name, name):
            raise LenetError("This needs data: give --dataset=NAME or --data_dir=FOLDER.")
        if name is None:
            return datasets.load_again(self.data, data_dir)
        data = datasets.load_dataset(name, data_dir)
        if (data.info.image_shape, data.info.classes) != (self.data.image_shape, self.data.classes):
            raise LenetError(f"The images or classes of {name} differ from {self.data.name}'s.")
        return data

    def _checked(self, images: ArrayLike) -> Array:
        """As [N, height, width, channels], still uint8 if it was."""
        array, shape = np.asarray(images), self.data.image_shape
        forms = [shape, (math.prod(shape),), *([shape[:2]] if shape[2] == 1 else [])]
        if array.shape not in forms and array.shape[1:] not in forms:
            raise LenetError(
                f"The model takes images of {show_shape(shape)}, or flat ones of {math.prod(shape)}"
                f" values, one or many; this array has the shape {array.shape}."
            )
        if array.dtype.kind not in "iuf":
            raise LenetError(f"Give pixels as uint8 or as floats in 0..1, not as {array.dtype}.")
        floats = array.dtype.kind == "f"
        if array.size and array.dtype != np.uint8:
            low, high, slack = array.min(), array.max(), 1e-5
            if not (low >= -slack and high <= (1 if floats else 255) + slack):
                raise LenetError(
                    f"These pixels run from {low:g} to {high:g}. Give floats in 0..1"
                    " (divide by 255), or uint8."
                )
        return (array if floats else array.astype(np.uint8, copy=False)).reshape(-1, *shape)
