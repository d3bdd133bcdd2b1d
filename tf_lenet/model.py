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
from tf_lenet.devices.placing import placed_on
from tf_lenet.engine.interface import Engine
from tf_lenet.engine_choice import make_engine
from tf_lenet.errors import LenetError
from tf_lenet.maths import metrics
from tf_lenet.model_inputs import checked_images, checked_labels, checked_weights
from tf_lenet.options import option

if TYPE_CHECKING:
    import keras


class Model:
    """A network with its trained weights. Get one from `tf_lenet.train` or `tf_lenet.load`.

    Wherever a method takes `images`, they may be [N, height, width, channels], flat as
    [N, height * width * channels], or [N, height, width] if there is one channel. For a single
    image, leave out N; the result still has that axis, of length 1. Pixels are integers in 0..255,
    floats in 0..1, or booleans. Anything else raises a `LenetError`.

    Attributes:
        architecture: The layers, with their shapes and parameter counts.
        weights: Arrays by name, such as "w_conv1" and "b_conv1". A convolution's kernel is
            [height, width, input maps, filters], or [height, width, connections] if it is sparse.
            A dense layer's is [inputs, units]. A change to them takes effect at the next call.
        data: What is known of the data set, such as its `name`, `image_shape` and `class_names`.
        record: The run's settings, history and scores. None for a checkpoint with no run record.
        engine_name: "v1" or "keras".
        device: "cpu" or "gpu".
        origins: For somebody else's model, what that called each layer and weight, by our name.
        takes_raw_values: True for such a model with no data set and no `pixels`. It is given its
            input unchanged, whatever the range, just as the original and its exports are.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Arrays,
        data: DataInfo,
        record: RunRecord | None,
        engine: str,
        device: Device,
        origins: dict[str, str] | None = None,
        takes_raw_values: bool = False,
    ) -> None:
        self.architecture = architecture
        self.weights = {weight.name: weights[weight.name] for weight in architecture.weights}
        self.data = data
        self.record = record
        self.engine_name = engine
        self.device = device
        self.origins = origins or {}
        self.takes_raw_values = takes_raw_values
        self._engine: Engine | None = None
        self._engine_weights: Arrays = {}  # A copy of those that the engine holds.
        self.use_data(None, None)

    @property
    def engine(self) -> Engine:
        """The engine that computes the outputs: made on first use, and updated with `weights`."""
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
        """Computes each class's score before the softmax.

        Args:
            images: [N, height, width, channels], or another form that `Model` lists.

        Returns:
            float32 [N, classes], in the order of `model.data.class_names`.
        """
        return self.engine.finite_logits(checked_images(images, self.data, self.takes_raw_values))

    def predict(self, images: ArrayLike) -> Array:
        """Computes each class's probability. `.argmax(axis=1)` of the result gives the answers.

        Args:
            images: [N, height, width, channels], or another form that `Model` lists.

        Returns:
            float32 [N, classes], in the order of `model.data.class_names`. Each row sums to 1.
        """
        return metrics.softmax(self.logits(images))

    def activations(self, images: ArrayLike) -> Arrays:
        """Computes every layer's output, with dropout off.

        Args:
            images: [N, height, width, channels], or another form that `Model` lists.

        Returns:
            Arrays by layer name, in the network's order: [N, height, width, maps] until they are
            flattened, and [N, units] after. Then "logits" and "probabilities", both [N, classes].
        """
        checked = checked_images(images, self.data, self.takes_raw_values)
        shaped_layers = self.architecture.shaped_layers
        # TensorFlow's convolutions refuse an empty batch.
        empty = {s.layer.name: np.empty((0, *s.output_shape), np.float32) for s in shaped_layers}
        outputs = self.engine.activations(checked) if len(checked) else empty
        logits = metrics.checked_finite(outputs[shaped_layers[-1].layer.name])
        return outputs | {"logits": logits, "probabilities": metrics.softmax(logits)}

    def evaluate(
        self, images: ArrayLike | None = None, labels: ArrayLike | None = None
    ) -> dict[str, Any]:
        """Scores the model on these images and labels or, given neither, on the test set.

        Args:
            images: [N, height, width, channels], or another form that `Model` lists.
                Default: the test images.
            labels: Class numbers [N], or one-hot rows [N, classes]. Default: the test labels.

        Returns:
            A dict of "loss" (the mean cross-entropy), "accuracy" and "top5_accuracy" (in 0..1),
            the counts "correct" and "total", and "per_class", a list with a dict for each class
            that occurs. For the test set, it also names the "dataset", "engine" and "device".
        """
        if images is None and labels is None:
            return self.test()[0]
        if images is None or labels is None:
            raise LenetError("Give both images and labels, or neither.")
        logits = self.logits(images)
        numbers = checked_labels(labels, len(logits), self.data.classes)
        return metrics.evaluation(logits, numbers, self.data.class_names)

    def test(self) -> tuple[dict[str, Any], Array]:
        """Scores the model on the whole test set.

        Returns:
            The dict that `evaluate()` gives, and the logits [test images, classes] in the order of
            the test file.
        """
        data = self.dataset()
        logits = self.engine.finite_logits(data.test_images)
        about = {"dataset": data.info.name, "engine": self.engine_name, "device": self.device}
        return about | metrics.evaluation(logits, data.test_labels, data.info.class_names), logits

    def to_keras(self) -> "keras.Sequential":
        """Builds a new, ordinary Keras model with a copy of these weights.

        Returns:
            An uncompiled model from floats in 0..1, [N, height, width, channels], to
            probabilities [N, classes].
        """
        with placed_on(self.device):
            return twin.build_model(
                self.architecture, checked_weights(self.weights, self.architecture)
            )

    def use_data(self, name: str | None, data_dir: str | os.PathLike[str] | None) -> None:
        """Chooses the data that `dataset`, `test` and `evaluate()` will read.

        Args:
            name: A data set with the model's image shape and number of classes, or "none". With
                None, the model's own.
            data_dir: A folder with that data set's four IDX files. With None, its usual place.
        """
        self._source = name, data_dir

    def dataset(self) -> Dataset:
        """Loads the model's own data set, or the one that `use_data` chose.

        Returns:
            A `Dataset`. Its `train_images` and `test_images` are uint8
            [N, height, width, channels], and its `train_labels` and `test_labels` are class
            numbers [N].

        Raises:
            LenetError: If the model has no data set, or it cannot be read or has other sizes.
        """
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
