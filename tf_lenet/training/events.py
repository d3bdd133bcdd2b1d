"""A run's file for TensorBoard: its graph, its scores and its weights, each with its own time."""

import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.checkpoints.record import Row

BUCKETS = 30
MAX_VALUES = 10_000  # Of one weight. An even sample of more has the same histogram.


class Events:
    def __init__(self, earlier: bytes = b"") -> None:
        """`earlier` is the file of a run that is being resumed. Such files can simply be joined."""
        self._written, self._began = earlier, time.time()
        self._waiting: list[tf.Event] = []

    def add(self, row: Row, weights: Arrays) -> None:
        self._waiting.append(event := tf.Event(wall_time=time.time(), step=row["step"]))
        for key in sorted(row.keys() - {"epoch", "step", "examples"}):
            event.summary.value.add(tag=key.replace("_", "/", 1), simple_value=row[key])
        for name, values in weights.items():
            event.summary.value.add(tag=f"weights/{name}", histo=_histogram(values))

    def as_bytes(self, graph: tf.GraphDef) -> bytes:
        if not self._written:
            self._waiting[:0] = [
                tf.Event(wall_time=self._began, file_version="brain.Event:2"),
                tf.Event(wall_time=self._began, graph_def=graph.SerializeToString()),
            ]
        with tempfile.TemporaryDirectory() as folder:
            with tf.io.TFRecordWriter(path := f"{folder}/events") as writer:
                for event in self._waiting:
                    writer.write(event.SerializeToString())
            self._written += Path(path).read_bytes()
        self._waiting.clear()
        return self._written


def _histogram(values: Array) -> tf.HistogramProto:
    # An odd step keeps the sample from staying in a few columns of a matrix.
    sample = values.ravel()[:: values.size // MAX_VALUES // 2 * 2 + 1].astype(np.float64)
    counts, edges = np.histogram(sample, BUCKETS)
    return tf.HistogramProto(
        min=sample.min(),
        max=sample.max(),
        num=sample.size,
        sum=sample.sum(),
        sum_squares=np.square(sample).sum(),
        bucket_limit=edges[1:].tolist(),
        bucket=counts.tolist(),
    )
