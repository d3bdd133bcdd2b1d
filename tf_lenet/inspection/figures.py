"""`plot`: every picture that a checkpoint allows."""

import logging
from pathlib import Path

from tf_lenet.arrays import as_floats
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.layers import Conv
from tf_lenet.disk.writing import Files
from tf_lenet.errors import LenetError
from tf_lenet.maths import metrics
from tf_lenet.maths.lecun import full_kernel
from tf_lenet.model import Model
from tf_lenet.pictures.files import read_picture
from tf_lenet.plots import insides, results, training
from tf_lenet.reading.predict import Reading, network_inputs

FILE_NAMES = "training.png", "confusion.png", "mistakes.png", "filters.png", "feature_maps.png"
MAX_READINGS = 12

log = logging.getLogger(__name__)


def plot(model: Model, data: Dataset | None, image: Path | None) -> Files:
    names, pictures = model.data.class_names, {}
    shown = data.test_images[0] if data else None
    if image:
        try:
            shown = network_inputs(model, read_picture(image))[0][1]
        except LenetError as error:
            raise LenetError(f"{image}: {error}") from None

    if model.record and model.record.history:
        pictures["training.png"] = training.curves(model.record)
    else:
        log.info("There are no training curves without a run record.")
    if data:
        logits, labels = model.logits(data.test_images), data.test_labels
        pictures["confusion.png"] = results.confusion(metrics.confusion(logits, labels), names)
        probabilities = metrics.softmax(logits)
        pictures["mistakes.png"] = results.mistakes(data.test_images, labels, probabilities, names)
    else:
        log.info("There is no confusion matrix and there are no mistakes without a data set.")

    kernels = {}
    for shaped in model.architecture.shaped_layers:
        if isinstance(layer := shaped.layer, Conv):
            stored = model.weights[layer.weight_name("kernel")]
            kernels[layer.name] = full_kernel(stored, layer.connections, shaped.input_shape[2])
    if kernels:
        pictures["filters.png"] = insides.filters(kernels)
    if shown is not None:
        outputs = {name: batch[0] for name, batch in model.activations(as_floats(shown)).items()}
        pictures["feature_maps.png"] = insides.feature_maps(
            model.architecture, shown, outputs, names
        )
    return pictures


def plot_readings(model: Model, readings: list[Reading]) -> bytes:
    """For `predict --plot`."""
    files = [
        results.ReadPicture(
            f"{reading.file.name}: {''.join(reading.answers)}",
            read_picture(reading.file),
            reading.boxes,
            reading.seen,
            reading.probabilities,
        )
        for reading in readings[:MAX_READINGS]
    ]
    return results.readings(files, model.data.class_names)
