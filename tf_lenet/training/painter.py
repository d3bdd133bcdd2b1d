"""A run's two pictures, drawn here or by a second process.

Loading matplotlib and drawing take an eighth of a short run. A second process does the first while
TensorFlow loads, and the second while the checkpoint is written.
"""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tf_lenet import plots
from tf_lenet.arrays import Array
from tf_lenet.checkpoints.file_names import CURVES_FILE, SAMPLE_FILE
from tf_lenet.disk.writing import Files


class Subject(NamedTuple):
    history: list[dict[str, float]]
    headline: str
    image: Array
    label: int
    class_names: tuple[str, ...]


def paint(subject: Subject) -> Files:
    class_name = plots.style.legible(subject.class_names)[subject.label]
    return {
        SAMPLE_FILE: plots.training.sample(subject.image, class_name).as_file(),
        CURVES_FILE: plots.training.curves(subject.history, subject.headline).as_file(),
    }


class Painter:
    """Call `begin`, do other work, and call `finish`."""

    def __init__(self, process: subprocess.Popen[bytes] | None = None) -> None:
        self._process = process

    def begin(self, subject: Subject) -> None:
        self._subject = subject
        if self._process and self._process.stdin:
            with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
                pickle.dump(subject, pipe)

    def finish(self) -> Files:
        """If the other process has died, the pictures are drawn here, and the run is not lost."""
        if self._process and self._process.stdout:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                return dict(pickle.load(self._process.stdout))
        return paint(self._subject)


@contextlib.contextmanager
def painter_apart() -> Iterator[Painter]:
    """Its process is out of Ctrl-C's reach. It ends by itself when its input closes."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as painter; painter.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        yield Painter(process)


def serve() -> None:
    # A first drawing loads the fonts, while there is time.
    blank = np.zeros((1, 1, 1), np.uint8)
    paint(Subject([{"examples": 0, "train_loss": 0}], "Blank", blank, 0, ("0",)))
    pickle.dump(paint(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    sys.stdout.buffer.flush()
