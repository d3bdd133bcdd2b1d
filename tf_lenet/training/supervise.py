"""Runs a training loop for a person: progress, saves along the way, and a safe stop."""

import contextlib
import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from tf_lenet.checkpoints.file_names import EVENTS_FILE, PREFIX
from tf_lenet.checkpoints.record import Row
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.recipe_files import DEFAULTS
from tf_lenet.devices import Device
from tf_lenet.errors import LenetError
from tf_lenet.options import command
from tf_lenet.text_tables import printable
from tf_lenet.training.chance import chance_note
from tf_lenet.training.loop import TrainingLoop
from tf_lenet.training.painter import Painter
from tf_lenet.training.reporting import Report, in_notebook, progress_stream
from tf_lenet.training.runs import ResumedRun, Run
from tf_lenet.training.signals import STOP_SIGNALS, noting
from tf_lenet.training.snapshots import Snapshots

log = logging.getLogger(__name__)


class ProgressBar(tqdm):
    """A tqdm that leaves its caller's process as it found it."""

    monitor_interval = 0  # No thread that lives on afterwards.


# tqdm's own lock is a multiprocessing one. Making it fixes the process's start method for good, and
# a worker that is killed leaks it.
ProgressBar.set_lock(threading.RLock())


def supervise(
    run: Run,
    data: Dataset,
    device: Device,
    folder: RunFolder | None = None,
    save_every: float = math.inf,
    report: Report | None = None,
    keeps_files: bool = False,
    painter: Painter | None = None,
) -> Snapshots:
    """Trains `run` to its end, and saves it if there is a folder. Returns the finished run.

    Without a folder, `keeps_files` says that the caller will ask for the run's files.
    """
    loop = TrainingLoop(run, data, device)
    record, snapshots = loop.record, Snapshots(loop, _earlier_events(run))
    bar = ProgressBar(
        total=loop.planner.total_steps,
        initial=record.steps,
        unit="step",
        file=progress_stream(),
        leave=in_notebook(),
        disable=not (report and (sys.stderr.isatty() or in_notebook())),
    )

    def say(line: str) -> None:
        if report:
            # Ctrl-C also ends the reader of `train | tee log`. That must not prevent the save.
            with contextlib.suppress(BrokenPipeError), bar.external_write_mode(sys.stdout):
                report(line)

    with bar, noting(STOP_SIGNALS if folder else ()) as signals:
        for line in _introduction(loop):
            say(line)
        if folder and not loop.resumed and folder.unfinished():
            shelf = folder.shelve_unfinished()
            say(f"An interrupted run is kept in {shelf}. To finish it: {_resume(shelf)}")

        last_save = time.monotonic()
        row = None
        # A report of the coming batch is followed by its steps, whatever happens meanwhile.
        while not loop.done and (not signals or (row and "epoch" not in row)):
            row = loop.advance()
            bar.update(record.steps - bar.n)
            if row and (folder or keeps_files):
                snapshots.note(row)
            # The blog has no report after its last step.
            if row and ("epoch" in row or not loop.done):
                say(_describe(row))
            if folder and record.steps and time.monotonic() - last_save >= save_every:
                folder.save_unfinished(record.steps, snapshots.files())
                last_save = time.monotonic()
        bar.close()

        if loop.done:
            _finish(snapshots, folder, painter or Painter(), say)
            if report and (note := chance_note(record, loop.dataset)):
                log.warning("%s", note)
        elif folder:
            folder.save_unfinished(record.steps, snapshots.files())
            say(f"Stopped and saved at step {record.steps}. To go on: {_resume(folder.path)}")
    if signals:
        signal.raise_signal(signals[0])  # Now it has its usual effect, such as KeyboardInterrupt.
    if not loop.done:
        raise LenetError(f"The training was stopped at step {record.steps}.")
    return snapshots


def _finish(snapshots: Snapshots, folder: RunFolder | None, painter: Painter, say: Report) -> None:
    record = snapshots.loop.record
    snapshots.loop.finish()
    if record.validation_accuracy is not None:
        say(f"Validation accuracy: {record.validation_accuracy:.4f}")
    say(f"Test accuracy: {record.test_accuracy:.4f}")
    say(f"Training: {record.train_seconds:.2f} s for {record.examples:,} examples")
    if folder:
        painter.begin(snapshots.subject())
        files = snapshots.files()
        folder.save_unfinished(record.steps, files)  # If publishing fails, --resume has this.
        if kept := folder.publish(files | painter.finish()):
            say(f"The earlier run is kept in {kept}")
        say(f"Saved {folder.path / PREFIX}, with run.json, sample.png and training.png")


def _earlier_events(run: Run) -> bytes:
    path = run.checkpoint.prefix.with_name(EVENTS_FILE) if isinstance(run, ResumedRun) else None
    return path.read_bytes() if path and path.is_file() else b""


def _resume(folder: Path) -> str:
    return command("train", resume=True, checkpoint_dir=str(folder))


def _introduction(loop: TrainingLoop) -> Iterator[str]:
    record, data = loop.record, loop.dataset
    yield from map(printable, data.notes)
    yield (
        f"{f'Resuming at step {record.steps}' if loop.resumed else 'Training'}: {record.recipe}"
        f" ({record.parameters:,} parameters) on {record.dataset}; {record.engine} engine,"
        f" device {loop.engine.device}, towers {record.towers}, seed {record.seed}"
    )
    asked = record.settings.validation
    if data.info.held_out != "given" and asked not in (
        len(loop.validation_rows),
        DEFAULTS.validation,
    ):
        yield f"validation = {asked} is too many rows for this data."
    sizes = {
        "Training": len(loop.rows),
        "Validation": len(loop.validation_rows),
        "Test": len(data.test_labels),
    }
    for split, size in sizes.items():
        pixels, classes = math.prod(data.info.image_shape), data.info.classes
        yield f"{split + ':':<11} images {(size, pixels)}, labels {(size, classes)}"


def _describe(row: Row) -> str:
    if "epoch" not in row:
        return f"Step {row['step']:>4}: training accuracy {row['batch_accuracy']:.4f}"
    scores = [
        f"{split} loss {row[f'{split}_loss']:.4f}, top-1 {row[f'{split}_accuracy']:.4f},"
        f" top-5 {row[f'{split}_top5_accuracy']:.4f}"
        for split in ("train", "validation", "test")
        if f"{split}_loss" in row
    ]
    return f"Epoch {row['epoch']:>2}: {'; '.join(scores)}"
