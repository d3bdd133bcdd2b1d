"""A trained model, as `tf_lenet.train` and `tf_lenet.load` return it."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tf_lenet import twin
from tf_lenet.arguments import checked_arguments
from tf_lenet.arrays import Array, Arrays, softmax
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets import sources
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.locating import DataSource
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA, DataInfo
from tf_lenet.devices import Device
from tf_lenet.devices.placing import placed_on
from tf_lenet.engine.interface import Engine
from tf_lenet.engine_choice import make_engine
from tf_lenet.errors import LenetError
from tf_lenet.export.exporting import Export
from tf_lenet.inspection.figures import Figures
from tf_lenet.inspection.summary import as_text, summarise
from tf_lenet.maths import metrics
from tf_lenet.model_inputs import (
    PictureSource,
    checked_images,
    checked_labels,
    checked_picture,
    checked_weights,
)
from tf_lenet.options import option
from tf_lenet.reading.predict import Reading, read_one
from tf_lenet.reading.trial import check_reads_mnist
from tf_lenet.text_tables import printable

if TYPE_CHECKING:
    import keras

log = logging.getLogger(__name__)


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
        dataset: Dataset | None = None,
    ) -> None:
        self.architecture = architecture
        self.weights = {weight.name: weights[weight.name] for weight in architecture.weights}
        self.optimizer_state = {k: v for k, v in weights.items() if k not in self.weights}
        self.data = data
        self.record = record
        self.engine_name = engine
        self.device = device
        self.origins = origins or {}
        self.takes_raw_values = takes_raw_values
        self.files: list[Path] = []  # Those that it was loaded from.
        self._own_dataset, self._reads_mnist = dataset, False
        self._engine: Engine | None = None
        self._engine_weights: Arrays = {}  # A copy of those that the engine holds.
        self.use_data(None, None)

    def __repr__(self) -> str:
        about = self.record.headline if self.record else f"imported, for {self.data.name}"
        return f"<Model of {self.architecture.parameters:,} parameters; {about}>"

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
        return softmax(self.logits(images))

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
        return outputs | {"logits": logits, "probabilities": softmax(logits)}

    def evaluate(
        self, images: ArrayLike | None = None, labels: ArrayLike | None = None
    ) -> dict[str, Any]:
        """Scores the model on these images and labels or, given neither, on the test set.

        Args:
            images: [N, height, width, channels], or another form that `Model` lists.
                Default: the test images.
            labels: Class numbers or names [N], or one-hot rows [N, classes]. Default: the test
                labels.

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
        if not len(logits):
            raise LenetError("There are no images to score.")
        numbers = checked_labels(labels, len(logits), self.data)
        return metrics.evaluation(logits, numbers, self.data.class_names)

    def test(self) -> tuple[dict[str, Any], Array]:
        """Scores the model on the whole test set.

        Returns:
            The dict that `evaluate()` gives, and the logits [test images, classes] in the order of
            the test file.
        """
        data = self.dataset(test_only=True)
        logits = self.engine.finite_logits(data.test_images)
        about = {"dataset": data.info.name, "engine": self.engine_name, "device": self.device}
        missed = [each.label for each in data.unread_tests]
        scores = metrics.evaluation(logits, data.test_labels, data.info.class_names, missed)
        unread = [{"file": each.file, "error": each.reason} for each in data.unread_tests]
        return about | scores | ({"unread": unread} if unread else {}), logits

    def read(self, picture: PictureSource) -> dict[str, Any]:
        """Reads a picture, as `predict` does.

        Args:
            picture: A file's path, a PIL image, or pixels [height, width] or [height, width, 1, 3
                or 4], as integers in 0..255, floats in 0..1 or booleans.

        Returns:
            What `predict --json` gives: the "text", whether it is "sure", and the "digits".

        Raises:
            LenetError: If the picture cannot be read, or a model of digits finds none in it.
        """
        return self._reading(picture).as_json()

    def summary(self) -> None:
        """Prints the layers, with their shapes and sizes."""
        print(as_text(summarise(self.architecture, self.origins)))

    def plot(self, name: str | None = None, picture: PictureSource | None = None) -> Any:
        """Draws what the `plot` command does. A notebook shows the result inline.

        Args:
            name: "training", "confusion", "mistakes", "filters" or "feature_maps"; or "reading",
                for what was found in `picture`. Default: each of the first five that applies.
            picture: As `read` takes it, for the feature maps. Default: the first test image.

        Returns:
            A matplotlib figure or, without a name, a dict of them by name.
        """
        reading = None if picture is None else self._reading(picture)
        has_data = NO_DATA not in (self.data.name, self._source[0])
        data = (lambda: self.dataset(test_only=True)) if has_data else None
        figures = Figures(self.engine, self.data, self.record, data, reading)
        return figures.all() if name is None else figures.one(name)

    @checked_arguments
    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        format: str | None = None,
        *,
        quantize: str | None = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """Writes the model in another format, and checks it there.

        Args:
            path: The file or folder. Default: LeNet-5.keras, and so on.
            format: "keras", "saved_model", "tflite", "onnx", "python" or "checkpoint". Default:
                by the path's suffix.
            quantize: "int8", for tflite.
            force: Replace an earlier export, or another file that is in the way.

        Returns:
            What `export --json` gives.
        """
        output = None if path is None else os.fspath(path)
        return Export(format, output, force, self.files, quantize).write(self)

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

    def use_data(self, name: DataSource | None, data_dir: str | os.PathLike[str] | None) -> None:
        """Chooses the data that `dataset`, `test` and `evaluate()` will read.

        Args:
            name: Data as `train` takes it, with classes that the model has; or "none". With None,
                the model's own.
            data_dir: A folder with that data set's four IDX files. With None, its usual place.
        """
        self._source = name, data_dir

    def dataset(self, test_only: bool = False) -> Dataset:
        """Loads the model's own data set, or the one that `use_data` chose.

        Args:
            test_only: Allow the training rows to be left out, where that saves reading them.

        Returns:
            A `Dataset`. Its `train_images` and `test_images` are uint8
            [N, height, width, channels], and its `train_labels` and `test_labels` are class
            numbers [N].

        Raises:
            LenetError: If the model has no data set, or it cannot be read or has other sizes.
        """
        name, data_dir = self._source
        if name is None and data_dir is None and self._own_dataset:
            return self._own_dataset
        if name == NO_DATA or (self.data.name == NO_DATA and name is None and data_dir is None):
            raise LenetError(
                f"This needs data: give {option('dataset', 'NAME')}"
                f" or {option('data_dir', 'FOLDER')}."
            )
        data = sources.load_for_model(self.data, name, data_dir, test_only)
        for note in data.notes:
            log.warning("%s", printable(note))
        return data

    def check_can_read(self) -> None:
        """Raises a `LenetError` if its answers to pictures would be wrong unnoticed."""
        if self.takes_raw_values:
            raise LenetError(f"Say how this model's pixels are scaled, with {option('pixels')}.")
        if self.record is None and self.data.name == "mnist" and not self._reads_mnist:
            check_reads_mnist(self.engine)
            self._reads_mnist = True

    def _reading(self, picture: PictureSource) -> Reading:
        self.check_can_read()
        return read_one(self.engine, self.data, checked_picture(picture))
