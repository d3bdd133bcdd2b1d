"""All the files of a run, made in memory: checkpoint, record and history."""

import functools

from tf_lenet.checkpoints.file_names import (
    EVENTS_FILE,
    HISTORY_FILE,
    PREFIX,
    RECORD_FILE,
    STATE_FILE,
)
from tf_lenet.checkpoints.record import Row, digest
from tf_lenet.checkpoints.state_file import state_text
from tf_lenet.checkpoints.writer import CheckpointWriter
from tf_lenet.disk.writing import Files, as_csv
from tf_lenet.training.events import Events
from tf_lenet.training.loop import TrainingLoop
from tf_lenet.training.painter import Subject

MAX_HISTOGRAMS = 50  # Of each weight, over a run.


class Snapshots:
    def __init__(self, loop: TrainingLoop, earlier_events: bytes) -> None:
        self.loop, self._events = loop, Events(earlier_events)
        self._next_histograms = 0.0

    def note(self, row: Row) -> None:
        """For TensorBoard. Call it as each report is made."""
        weights, total = {}, self.loop.planner.total_steps
        if row["step"] >= min(self._next_histograms, total):
            state = self.loop.state()
            weights = {w.name: state[w.name] for w in self.loop.engine.architecture.weights}
            self._next_histograms = row["step"] + total / MAX_HISTOGRAMS
        self._events.add(row, weights)

    @functools.cached_property
    def _writer(self) -> CheckpointWriter:
        return CheckpointWriter(self.loop.record.settings, self.loop.record.architecture)

    def files(self) -> Files:
        """The run as it stands now."""
        record = self.loop.record
        checkpoint = self._writer.files(self.loop.state())
        record.sha256 = {suffix: digest(data) for suffix, data in checkpoint.items()}
        return {PREFIX + suffix: data for suffix, data in checkpoint.items()} | {
            STATE_FILE: state_text(PREFIX),
            RECORD_FILE: record.to_json(),
            HISTORY_FILE: as_csv(record.history),
            EVENTS_FILE: self._events.as_bytes(self._writer.saver.graph_def),
        }

    def subject(self) -> Subject:
        """What its pictures show."""
        record, data, first = self.loop.record, self.loop.dataset, self.loop.rows[0]
        image, label = data.train_images[first], data.train_labels[first]
        return Subject(record.history, record.headline, image, label, data.info.class_names)
