"""`predict`: what a model reads in picture files."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError
from tf_lenet.maths import metrics
from tf_lenet.options import option
from tf_lenet.pictures.digits import find_digits
from tf_lenet.pictures.files import Picture, list_pictures, read_picture
from tf_lenet.pictures.whole import fit_whole

FILES_AT_ONCE = 128  # They share one call of the network, and only their small crops are kept.
PLAINLY_WRONG = 0.8  # Any LeNet that was trained on MNIST does better than this on it.

Box = tuple[int, int, int, int]  # Left, top, right, bottom.


@dataclass
class Reading:
    """One file's result. The lists have an entry for each digit, or one for a whole picture."""

    file: Path
    error: str | None = None
    boxes: list[Box] = field(default_factory=list)
    seen: list[Array] = field(default_factory=list)  # What the network was given.
    probabilities: list[Array] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        if self.error:
            return {"file": str(self.file), "error": self.error}
        digits = [
            {"text": answer, "probability": float(probabilities.max()), "box": box}
            for answer, probabilities, box in zip(
                self.answers, self.probabilities, self.boxes, strict=True
            )
        ]
        return {"file": str(self.file), "text": "".join(self.answers), "digits": digits}


def predict(
    engine: Engine, data: DataInfo, paths: Sequence[str | os.PathLike[str]]
) -> Iterator[Reading]:
    """A reading for each file, in order. A file that fails has an `error` and stops no other."""
    files = iter(list_pictures(paths))
    while readings := [_prepare(data, file) for file in itertools.islice(files, FILES_AT_ONCE)]:
        images = [image for reading in readings for image in reading.seen]
        probabilities: Iterator[Array] = iter(
            engine.probabilities(np.array(images)) if images else []
        )
        for reading in readings:
            reading.probabilities = list(itertools.islice(probabilities, len(reading.seen)))
            reading.answers = [data.class_names[p.argmax()] for p in reading.probabilities]
            yield reading


def network_inputs(data: DataInfo, picture: Picture) -> list[tuple[Box, Array]]:
    if data.kind == "digits":
        return [(digit.box, digit.image[..., None]) for digit in find_digits(picture)]
    height, width, channels = data.image_shape
    if channels not in (1, 3):
        raise LenetError(f"The model takes {channels} channels; a picture has 1 or 3.")
    bottom, right = (round(side * picture.scale) for side in picture.pixels.shape[:2])
    whole = fit_whole(picture, (height, width, channels), data.background)
    return [((0, 0, right, bottom), whole)]


def check_reads_mnist(engine: Engine) -> None:
    """For a model only assumed to be of MNIST: its answers to pictures could be wrong unnoticed."""
    mnist = load_dataset("mnist")
    accuracy = metrics.score(
        engine.finite_logits(mnist.train_images[:5000]), mnist.train_labels[:5000]
    )["accuracy"]
    if accuracy < PLAINLY_WRONG:
        raise LenetError(
            f"This model gets only {accuracy:.0%} of MNIST's validation set right. Say how its"
            f" pixels were scaled with {option('pixels')}, or what it was"
            f" trained on with {option('dataset', 'NAME')} or {option('dataset', 'none')}."
        )


def _prepare(data: DataInfo, file: Path) -> Reading:
    try:
        inputs = network_inputs(data, read_picture(file))
    except LenetError as error:
        return Reading(file, str(error))
    return Reading(file, None, [box for box, _ in inputs], [image for _, image in inputs])
