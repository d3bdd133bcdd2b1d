"""`plot`: every picture that a checkpoint allows."""

import logging
from pathlib import Path

from tf_lenet import plots
from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.layers import Conv
from tf_lenet.disk.writing import Files
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError
from tf_lenet.maths import metrics
from tf_lenet.maths.lecun import full_kernel
from tf_lenet.pictures.files import read_picture
from tf_lenet.reading.predict import Reading, network_inputs

FILE_NAMES = "training.png", "confusion.png", "mistakes.png", "filters.png", "feature_maps.png"
MAX_READINGS = 12

log = logging.getLogger(__name__)


def draw_all(
    engine: Engine,
    info: DataInfo,
    record: RunRecord | None,
    data: Dataset | None,
    image: Path | None,
) -> Files:
    """PNG files by name. The feature maps are of `image`, or else of the first test image."""
    names, pictures = info.class_names, {}
    shown = data.test_images[0] if data else None
    if image:
        try:
            shown = network_inputs(info, read_picture(image))[0][1]
        except LenetError as error:
            raise LenetError(f"{image}: {error}") from None

    if record and record.history:
        pictures["training.png"] = plots.training.curves(record.history, record.headline)
    else:
        log.info("There are no training curves without a run record.")
    if data:
        images, labels = data.test_images, data.test_labels
        logits = engine.finite_logits(images)
        pictures["confusion.png"] = plots.results.confusion(
            metrics.confusion(logits, labels), names
        )
        pictures["mistakes.png"] = plots.results.mistakes(
            images, labels, metrics.softmax(logits), names
        )
    else:
        log.info("There is no confusion matrix and there are no mistakes without a data set.")
    if kernels := _kernels(engine):
        pictures["filters.png"] = plots.insides.filters(kernels)
    if shown is not None:
        outputs = {name: batch[0] for name, batch in engine.activations(shown[None]).items()}
        outputs["probabilities"] = engine.probabilities(shown[None])[0]
        pictures["feature_maps.png"] = plots.insides.feature_maps(
            engine.architecture, shown, outputs, names
        )
    return pictures


def draw_readings(readings: list[Reading], class_names: tuple[str, ...], suffix: str) -> bytes:
    """For `predict --plot`."""
    files = [
        plots.results.ReadPicture(
            f"{reading.file.name}: {''.join(reading.answers)}",
            read_picture(reading.file),
            reading.boxes,
            reading.seen,
            reading.probabilities,
        )
        for reading in readings[:MAX_READINGS]
    ]
    return plots.results.readings(files, class_names, suffix=suffix)


def _kernels(engine: Engine) -> Arrays:
    weights, kernels = engine.get_state(), {}
    for shaped in engine.architecture.shaped_layers:
        if isinstance(layer := shaped.layer, Conv):
            stored = weights[layer.weight_name("kernel")]
            kernels[layer.name] = full_kernel(stored, layer.connections, shaped.input_shape[2])
    return kernels
