"""`plot`: every picture that a checkpoint allows."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tf_lenet import plots
from tf_lenet.arrays import Array, softmax
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.layers import Conv
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError
from tf_lenet.inspection.units import kernels
from tf_lenet.maths import metrics
from tf_lenet.reading.predict import Reading

if TYPE_CHECKING:
    from tf_lenet.plots.style import Drawing, Drawings

NAMES = "training", "confusion", "mistakes", "filters", "feature_maps"
MAX_READINGS = 12

log = logging.getLogger(__name__)


@dataclass
class Figures:
    """The feature maps are of `reading`'s first digit, or else of the first test image."""

    engine: Engine
    info: DataInfo
    record: RunRecord | None
    load_data: Callable[[], Dataset] | None
    reading: Reading | None

    def all(self) -> "Drawings":
        drawings = plots.style.Drawings()
        for name in NAMES:
            if lack := self._lack(name):
                log.info("There is no picture of the %s without %s.", name.replace("_", " "), lack)
            else:
                drawings[name] = self.one(name)
        return drawings

    def one(self, name: str) -> "Drawing":
        if name not in (*NAMES, "reading"):
            raise LenetError(f"There is no plot {name!r}. Choose from {', '.join(NAMES)}, reading.")
        if lack := self._lack(name):
            raise LenetError(f"There is no picture of the {name.replace('_', ' ')} without {lack}.")
        names = plots.style.legible(self.info.class_names)
        if name == "training" and self.record:
            return plots.training.curves(self.record.history, self.record.headline)
        if name == "reading" and self.reading:
            return draw_readings([self.reading], self.info.class_names)
        if name == "filters":
            return plots.insides.filters(kernels(self.engine.architecture, self.engine.get_state()))
        if name == "feature_maps":
            shown = (
                self.reading.digits[0].character.image
                if self.reading
                else self._data.test_images[0]
            )
            assert shown is not None
            outputs = {key: batch[0] for key, batch in self.engine.activations(shown[None]).items()}
            outputs["probabilities"] = self.engine.probabilities(shown[None])[0]
            return plots.insides.feature_maps(self.engine.architecture, shown, outputs, names)
        images, labels = self._data.test_images, self._data.test_labels
        if name == "confusion":
            return plots.results.confusion(metrics.confusion(self._logits, labels), names)
        probabilities = softmax(self._logits)
        worst = metrics.worst_mistakes(probabilities, labels)
        return plots.results.mistakes(worst, images, labels, probabilities, names)

    def _lack(self, name: str) -> str | None:
        needs = {
            "training": (self.record and self.record.history, "a run record"),
            "filters": (
                any(isinstance(x, Conv) for x in self.engine.architecture.layers),
                "a convolution",
            ),
            "feature_maps": (self.reading or self.load_data, "a data set or a picture"),
            "reading": (self.reading, "a picture"),
        }
        present, what = needs.get(name, (self.load_data, "a data set"))
        return None if present else what

    @functools.cached_property
    def _data(self) -> Dataset:
        assert self.load_data
        return self.load_data()

    @functools.cached_property
    def _logits(self) -> Array:
        return self.engine.finite_logits(self._data.test_images)


def draw_readings(readings: list[Reading], class_names: tuple[str, ...]) -> "Drawing":
    files = []
    for reading in readings:
        name = f"{reading.source.name}: " if isinstance(reading.source, Path) else ""
        text = reading.text.replace("\n", " / ")
        text = text if len(text) <= 50 else f"{text[:50]}..."
        marks = [
            plots.results.ReadMark(
                mark.text, mark.sure, mark.character.box, mark.character.image, mark.probabilities
            )
            for mark in reading.marks
        ]
        title = f"{name}{text}{'' if reading.sure else ' (not sure)'}"
        files.append(plots.results.ReadPicture(title, reading.picture(), marks))
    return plots.results.readings(files, plots.style.legible(class_names))
