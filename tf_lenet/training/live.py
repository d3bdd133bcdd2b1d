"""Runs that train in the background, one after another, and may be looked at meanwhile."""

import contextlib
import contextvars
import itertools
import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from tf_lenet.checkpoints.record import Row
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.devices import Device
from tf_lenet.disk.writing import check_writable
from tf_lenet.errors import LenetError
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.training.chance import chance_note
from tf_lenet.training.choices import ChosenRun
from tf_lenet.training.loop import TrainingLoop
from tf_lenet.training.painter import paint
from tf_lenet.training.snapshots import Snapshots

MAX_RUNS = 8  # Each holds its own copy of the training images.
POINTS = 50  # On a run's curves; but there is one at least...
POINT_SECONDS = 2  # ...this often.

log = logging.getLogger(__name__)


class LiveRun:
    """Its thread only ever replaces an attribute or appends to it, so any thread may read them."""

    def __init__(
        self, number: int, seat: int, chosen: ChosenRun, data: Dataset, device: Device
    ) -> None:
        self.number, self.chosen, self.data, self.device = number, chosen, data, device
        self.seat = seat  # Below MAX_RUNS, and no other run's. It keeps its colour by this.
        recipe = chosen.run.recipe
        self.record = chosen.run.record_for(data.info, device)
        self.total_steps = recipe.total_steps(len(data.split_for(recipe).training))
        self.weights = initial_weights(self.record.architecture, recipe.start, chosen.run.seed)
        self.state: Literal["waiting", "training", "finished", "stopped", "failed"] = "waiting"
        self.points: list[Row] = []
        self.message: str | None = None
        self.saved_in: Path | None = None
        self._snapshots: Snapshots | None = None
        self._stopping = threading.Event()

    @property
    def can_be_saved(self) -> bool:
        has_ended = self.state in ("finished", "stopped")
        return has_ended and self.record.steps > 0 and not self.saved_in

    def stop(self) -> None:
        self._stopping.set()
        if self.state == "waiting":
            self.state = "stopped"

    def train(self) -> None:
        if self._stopping.is_set():
            return
        self.state = "training"
        try:
            self._train()
        except Exception as error:  # Nobody waits for this thread, so it must say so itself.
            if not isinstance(error, LenetError):
                log.exception("Run %s failed.", self.number)
            self.state, self.message, self._snapshots = "failed", str(error), None

    def _train(self) -> None:
        loop = TrainingLoop(self.chosen.run, self.data, self.device)
        self.record, self._snapshots = loop.record, Snapshots(loop, b"")
        every, last_point = math.ceil(self.total_steps / POINTS), time.monotonic()
        self._add_point(loop)
        while not loop.done and not self._stopping.is_set():
            if row := loop.advance(every):
                self._snapshots.note(row)
            state = loop.state()
            self.weights = {name: state[name] for name in self.weights}
            since = self.record.steps - self.points[-1]["step"]
            if since >= every or (since and time.monotonic() > last_point + POINT_SECONDS):
                self._add_point(loop)
                last_point = time.monotonic()
        if self.record.steps > self.points[-1]["step"]:
            self._add_point(loop)
        if loop.done:
            loop.finish()
            self.message = chance_note(self.record, self.data)
        self.state = "finished" if loop.done else "stopped"

    def _add_point(self, loop: TrainingLoop) -> None:
        point: Row = {"step": self.record.steps, "examples": self.record.examples}
        if loop.latest_loss is not None:
            point["train_loss"] = loop.latest_loss
        self.points.append(point | loop.validation_sample())

    def save_in(self, path: Path) -> None:
        """As `train` would: a stopped run is left for `train --resume` to finish."""
        assert self._snapshots
        with RunFolder(path) as folder:
            if self.record.finished:
                folder.publish(self._snapshots.files() | paint(self._snapshots.subject()))
            else:
                folder.save_unfinished(self.record.steps, self._snapshots.files())
        self.saved_in, self._snapshots = path, None


class LiveRuns:
    """They are saved in new folders under `output`, so nothing is ever replaced."""

    def __init__(self, output: Path, device: Device) -> None:
        self.output, self.device = output, device
        self._runs: dict[int, LiveRun] = {}
        self._numbers = itertools.count(1)
        self._trainer = ThreadPoolExecutor(1)
        self._adding, self._saving = threading.Lock(), threading.Lock()

    def all(self) -> list[LiveRun]:
        return list(self._runs.values())

    def get(self, number: int) -> LiveRun:
        if run := self._runs.get(number):
            return run
        raise LenetError(f"There is no run {number}. It may have been removed in another tab.")

    def start(self, chosen: ChosenRun, data: Dataset) -> LiveRun:
        check_writable(self.output)  # Or Ctrl-C would lose the run.
        with self._adding:
            seats = set(range(MAX_RUNS)) - {run.seat for run in self.all()}
            if not seats:
                raise LenetError(f"The page holds {MAX_RUNS} runs at most. Remove one first.")
            run = LiveRun(next(self._numbers), min(seats), chosen, data, self.device)
            self._runs[run.number] = run
        # The context says how options are spelled in its messages.
        self._trainer.submit(contextvars.copy_context().run, run.train)
        return run

    def remove(self, run: LiveRun) -> None:
        run.stop()
        self._runs.pop(run.number, None)

    def save(self, run: LiveRun) -> Path:
        with self._saving:
            if run.saved_in:  # By another tab.
                return run.saved_in
            if not run.can_be_saved:
                raise LenetError("Only a run that has finished or been stopped can be saved.")
            try:
                run.save_in(path := self._new_folder(f"run-{run.number}"))
            except OSError as error:
                raise LenetError(f"Cannot save in {self.output}: {error.strerror}.") from error
        return path

    def stop_all(self) -> None:
        for run in self.all():
            run.stop()
        self._trainer.shutdown()

    def _new_folder(self, name: str) -> Path:
        self.output.mkdir(parents=True, exist_ok=True)
        for ending in itertools.chain([""], map("-{}".format, itertools.count(2))):
            with contextlib.suppress(FileExistsError):
                (path := self.output / (name + ending)).mkdir()
                break
        return path
