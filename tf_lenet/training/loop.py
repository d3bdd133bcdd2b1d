"""The one training loop: it drives either engine, and keeps the run record up to date."""

import math
import time

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.checkpoints.record import Row
from tf_lenet.checkpoints.saver import read_state
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.devices import Device
from tf_lenet.engine.plan import Planner
from tf_lenet.engine_choice import make_engine
from tf_lenet.errors import LenetError
from tf_lenet.maths import metrics
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.options import option
from tf_lenet.training.runs import ResumedRun, Run

REPORT_EVERY = 100  # Steps, as in the blog, where a run is not counted in epochs.
VALIDATION_SAMPLE = 500  # Rows for each of those reports. All would take a third as long again.
# A stretch of steps is about a quarter of a second's work, so that Ctrl-C is answered soon.
STRETCH_MULTIPLY_ADDS = {"cpu": 5e9, "gpu": 2e11}


class TrainingLoop:
    """Call `advance` until `done`, then `finish`."""

    def __init__(self, run: Run, dataset: Dataset, device: Device) -> None:
        self.record = record = run.record_for(dataset.info, device)
        self.dataset, self.resumed = dataset, isinstance(run, ResumedRun)
        state = read_state(run.checkpoint, record) if isinstance(run, ResumedRun) else run.state
        recipe, architecture = record.settings, record.architecture
        self.planner = Planner(recipe, architecture, dataset, record.seed, run.mix)
        self.rows, self.validation_rows = self.planner.rows, self.planner.validation_rows
        step_cost = recipe.batch_size * architecture.work
        self._stretch = math.ceil(STRETCH_MULTIPLY_ADDS[device] / step_cost)

        weights = state or initial_weights(architecture, recipe.start, record.seed)
        self.engine = make_engine(record.engine, architecture, weights, device)
        self.engine.start_training(recipe, self.planner.images, self.planner.labels, record.towers)
        if state:
            self.engine.set_state(state)
        self.latest_loss: float | None = None  # Of the last stretch, as it was trained on.
        self._began: float | None = None
        self._state: Arrays | None = None

    @property
    def done(self) -> bool:
        owes_report = self.record.settings.epochs is None and self._is_report_due
        return self.record.steps >= self.planner.total_steps and not owes_report

    def advance(self, most_steps: int = REPORT_EVERY) -> Row | None:
        """Makes the report that is due, and returns it; or else runs a stretch of steps."""
        record, by_epoch = self.record, self.record.settings.epochs is not None
        self._began = self._began or time.perf_counter() - record.train_seconds
        row: Row | None
        if not by_epoch and self._is_report_due:
            row = self._step_report()
        else:
            at_report = self._run_stretch(most_steps)
            row = self._epoch_report() if by_epoch and at_report else None
        if row:
            record.history.append(row)
        record.train_seconds = time.perf_counter() - self._began
        return row

    @property
    def _is_report_due(self) -> bool:
        record = self.record
        at_report = record.steps % REPORT_EVERY == 0 or record.steps == self.planner.total_steps
        return at_report and not (record.history and record.history[-1]["step"] == record.steps)

    def _run_stretch(self, most_steps: int) -> bool:
        """Returns whether it ended at a report."""
        record = self.record
        report_at = self._next_report()
        count = min(report_at - record.steps, self._stretch, most_steps)
        plan = self.planner.plan(record.steps, count)
        steps = self.engine.run_steps(plan)
        if not np.isfinite(steps.losses).all():
            raise self._diverged(record.steps + int(np.isfinite(steps.losses).argmin()))
        record.steps += count
        record.examples = record.steps * record.settings.batch_size
        self._add_to_sums(plan["rows"].ravel(), np.concatenate(steps.logits))
        return record.steps == report_at

    def finish(self) -> None:
        for split in ["test", "validation"] if self.validation_rows.size else ["test"]:
            for key, value in self._score(split).items():
                setattr(self.record, key, value)
        self.record.finished = True

    def state(self) -> Arrays:
        """Kept until the next step, since each array is a copy from the GPU, if there is one."""
        if self._state is None or self._state["step"] != self.record.optimizer_steps:
            state = self.engine.get_state()
            if not all(np.isfinite(array).all() for array in state.values()):
                raise self._diverged(self.record.steps)
            self._state = state
        return self._state

    def _next_report(self) -> int:
        recipe, step = self.record.settings, self.record.steps
        if recipe.epochs is None:
            return min((step // REPORT_EVERY + 1) * REPORT_EVERY, self.planner.total_steps)
        epoch = self.record.examples // len(self.rows) + 1
        return math.ceil(epoch * len(self.rows) / recipe.batch_size)

    def validation_sample(self) -> Row:
        # Every tenth row would not do: MNIST's alternate between tidier and less tidy writers.
        shuffled = np.random.default_rng(0).permutation(self.validation_rows)
        return self._score_rows("validation", shuffled[:VALIDATION_SAMPLE])

    def _step_report(self) -> Row:
        """The blog's report is of the coming batch, before its step, with dropout off."""
        return {
            "step": self.record.steps,
            "examples": self.record.examples,
            **self._score_rows("batch", self.planner.batches(self.record.steps, 1)[0]),
            **self.validation_sample(),
            **self._training_means(),
        }

    def _add_to_sums(self, rows: Array, logits: Array) -> None:
        sums = self.record.epoch_sums
        scores = metrics.score(logits, self.planner.labels[rows]) | {"count": 1}
        self.latest_loss = scores["loss"]
        for key, mean in scores.items():
            sums[key] = sums.get(key, 0) + mean * len(rows)

    def _training_means(self) -> Row:
        """Over the batches since the last report, as they were trained on."""
        sums, self.record.epoch_sums = self.record.epoch_sums, {}
        count = sums.pop("count", 0)
        return {f"train_{key}": total / count for key, total in sums.items()}

    def _epoch_report(self) -> Row:
        record = self.record
        return {
            "epoch": record.examples // len(self.rows),
            "step": record.steps,
            "examples": record.examples,
            **self._training_means(),
            **self._score("validation" if self.validation_rows.size else "test"),
        }

    def _score(self, split: str) -> Row:
        if split == "validation":
            return self._score_rows(split, self.validation_rows)
        data = self.dataset
        scores = self._scores(data.test_images, data.test_labels, len(data.unread_tests))
        return {f"test_{key}": value for key, value in scores.items()}

    def _score_rows(self, name: str, rows: Array) -> Row:
        images, labels = self.dataset.train_images[rows], self.dataset.train_labels[rows]
        scores = self._scores(images, labels) if rows.size else {}
        return {f"{name}_{key}": value for key, value in scores.items()}

    def _scores(self, images: Array, labels: Array, unread: int = 0) -> dict[str, float]:
        logits = self.engine.logits(images)
        if not np.isfinite(logits).all():
            raise self._diverged(self.record.steps)
        return metrics.score(logits, labels, unread)

    def _diverged(self, step: int) -> LenetError:
        rate = self.record.settings.optimizer.learning_rate
        return LenetError(
            f"The loss became NaN or infinite at step {step}, so the run has stopped and replaced"
            f" nothing. Try a {option('learning_rate')} below {rate:g}."
        )
