"""All the files of a run, made in memory: checkpoint, record, history and pictures."""

import functools
import tempfile
import time
from pathlib import Path

import tensorflow.compat.v1 as tf

from tf_lenet import plots
from tf_lenet.checkpoints.file_names import (
    CURVES_FILE,
    EVENTS_FILE,
    HISTORY_FILE,
    PREFIX,
    RECORD_FILE,
    SAMPLE_FILE,
    STATE_FILE,
)
from tf_lenet.checkpoints.record import Row, digest
from tf_lenet.checkpoints.state_file import state_text
from tf_lenet.checkpoints.writer import CheckpointWriter
from tf_lenet.disk.writing import Files, as_csv
from tf_lenet.training.loop import TrainingLoop


class Snapshots:
    def __init__(self, loop: TrainingLoop) -> None:
        self.loop = loop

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
            EVENTS_FILE: tensorboard_events(record.history),
        }

    def pictures(self) -> Files:
        record, data, first = self.loop.record, self.loop.dataset, self.loop.rows[0]
        class_name = data.info.class_names[data.train_labels[first]]
        return {
            SAMPLE_FILE: plots.training.sample(data.train_images[first], class_name),
            CURVES_FILE: plots.training.curves(record.history, record.headline),
        }


def tensorboard_events(history: list[Row]) -> bytes:
    events = [tf.Event(wall_time=time.time(), file_version="brain.Event:2")]
    for row in history:
        events.append(event := tf.Event(wall_time=time.time(), step=row["step"]))
        for key in sorted(row.keys() - {"epoch", "step", "examples"}):
            event.summary.value.add(tag=key.replace("_", "/", 1), simple_value=row[key])
    with tempfile.TemporaryDirectory() as folder:
        with tf.io.TFRecordWriter(path := f"{folder}/events") as writer:
            for event in events:
                writer.write(event.SerializeToString())
        return Path(path).read_bytes()
