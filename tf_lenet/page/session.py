"""What the server holds for all its tabs: the model that was opened, and the runs."""

import functools
import logging
import secrets
import threading
from pathlib import Path
from typing import get_args

from tf_lenet.descriptions.layers import ActivationName
from tf_lenet.errors import LenetError
from tf_lenet.model import Model
from tf_lenet.options import command, spelled_for_shell
from tf_lenet.page.viewer import Json, Viewer
from tf_lenet.training import choices
from tf_lenet.training.live import LiveRun, LiveRuns

OPENED = 0  # The model's number. Those of the runs follow it.

log = logging.getLogger(__name__)


class Session:
    """`data_flags` name the data that runs train on. `program` is how the user started us."""

    def __init__(
        self, model: Model, name: str, output: Path, data_flags: dict[str, str], program: str
    ) -> None:
        self.name, self._data_flags, self._program = name, data_flags, program
        self.runs = LiveRuns(output, model.device)
        self.notes: list[str] = []  # What was assumed about the model as it was loaded.
        self.key = secrets.token_hex(8)  # By this a tab can tell that the server is a new one.
        opened = Viewer(model, lambda: model.weights, lambda: model.dataset(test_only=True))
        self._viewers = {OPENED: opened}
        self._loading = threading.Lock()
        # The first answer would else wait seconds for Keras to load, and the graphs to be built.
        opened.twin_gaps(opened.look_at_nothing()["input"].levels)

    def viewer(self, number: int) -> Viewer:
        if number not in self._viewers:
            run = self.runs.get(number)
            model = Model(
                run.record.architecture, run.weights, run.data.info, None, "v1", run.device
            )
            self._viewers[number] = Viewer(model, lambda: run.weights, lambda: run.data)
        return self._viewers[number]

    def offer(self) -> Json:
        data = self._training_data().dataset
        return {
            "dataset": data.info.name.split(":")[-1],
            "activations": get_args(ActivationName),
            "recipes": [
                {"description": recipe.description, "choices": choices.as_written(recipe, data)}
                for recipe in choices.offered_recipes().values()
            ],
        }

    def start(self, chosen: choices.Choices) -> LiveRun:
        data = self._training_data()
        return self.runs.start(choices.run_for(chosen, data), data.dataset)

    def remove(self, number: int) -> None:
        self.runs.remove(self.runs.get(number))
        self._viewers.pop(number, None)

    def state(self) -> Json:
        runs = list(map(self._about, self.runs.all()))
        return {"key": self.key, "name": self.name, "notes": self.notes, "runs": runs}

    def close(self) -> None:
        """Stops the runs, and saves each one that would be lost."""
        self.runs.stop_all()
        for run in self.runs.all():
            if run.can_be_saved:
                log.info("Saved run %s in %s.", run.number, self.runs.save(run))
                log.info("  %s", self._next_command(run))

    def _about(self, run: LiveRun) -> Json:
        return {
            "number": run.number,
            "seat": run.seat,
            "name": run.chosen.name,
            "state": run.state,  # Read first, so that all that follows is at least as new.
            "steps": run.record.steps,
            "total_steps": run.total_steps,
            "total_examples": run.total_steps * run.record.settings.batch_size,
            "parameters": run.record.parameters,
            "seconds": run.record.train_seconds,
            "validation_accuracy": run.record.validation_accuracy,
            "points": list(run.points),
            "message": run.message,
            "command": f"{self._program} {run.chosen.arguments}",
            "can_be_saved": run.can_be_saved,
            "saved_in": run.saved_in and str(run.saved_in),
            "next_command": run.saved_in and self._next_command(run),
        }

    def _next_command(self, run: LiveRun) -> str:
        """What to do with a run that has been saved."""
        folder = str(run.saved_in)
        with spelled_for_shell():
            if run.record.finished:
                return f"{self._program} {command('evaluate', checkpoint=folder)}"
            return f"{self._program} {command('train', resume=True, checkpoint_dir=folder)}"

    def _training_data(self) -> choices.TrainingData:
        with self._loading:
            return self._loaded

    @functools.cached_property
    def _loaded(self) -> choices.TrainingData:
        try:
            return choices.TrainingData.load(self._data_flags)
        except LenetError as error:
            log.warning("%s So the page's runs train on MNIST.", error)
            return choices.TrainingData.load({"dataset": "mnist"})
