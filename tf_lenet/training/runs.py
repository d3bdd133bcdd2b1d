"""The kinds of run: new, and resumed. Each gives the record and the state to begin from."""

import functools
import importlib.metadata
import platform
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from tf_lenet import __version__
from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.record import RunRecord, Start
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint, open_checkpoint
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.locating import DataSource, Folder
from tf_lenet.datasets.sources import load_again
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe import DEFAULT_VALIDATION, Recipe
from tf_lenet.descriptions.recipe_files import RecipeSource
from tf_lenet.descriptions.recipe_tables import by_dotted_key
from tf_lenet.devices import Device
from tf_lenet.engine.plan import Mix
from tf_lenet.engine.tower_count import choose_towers
from tf_lenet.engine_choice import DEFAULT_ENGINE
from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf

DEFAULT_SEED = 1
REHEARSED_SHARE = 0.75


@dataclass(frozen=True)
class NewRun:
    as_written: Recipe  # Before any flag changed it.
    recipe: Recipe
    engine: str
    seed: int
    towers: int | None  # None: as many as suit the device.
    start: Start | None = None  # With None, it begins from random weights...
    state: Arrays | None = None  # ...and else from these.
    mix: Mix | None = None

    def record_for(self, data: DataInfo, device: Device) -> RunRecord:
        recipe = replace(self.recipe, dataset=data.name)
        architecture = recipe.architecture(data.image_shape, data.classes, is_new=not self.start)
        return RunRecord(
            recipe=recipe.name,
            dataset=data.name,
            engine=self.engine,
            seed=self.seed,
            device=device,
            towers=choose_towers(recipe, architecture, device, self.towers),
            parameters=architecture.parameters,
            versions={
                "tf_lenet": __version__,
                "python": platform.python_version(),
                "tensorflow": tf.version.VERSION,
                "keras": importlib.metadata.version("keras"),
                "numpy": np.__version__,
            },
            settings=recipe,
            overridden=_overridden_settings(self.as_written, recipe),
            data=data,
            start=self.start,
        )


@dataclass(frozen=True)
class ResumedRun:
    checkpoint: VerifiedCheckpoint
    record: RunRecord

    @functools.cached_property
    def mix(self) -> Mix | None:
        start = self.record.start
        return rehearsal_of(load_again(start.rehearsed)) if start and start.rehearsed else None

    @classmethod
    def found_in(cls, folder: RunFolder | None) -> Self:
        if folder is None:
            raise LenetError("There is nothing to resume without a checkpoint_dir.")
        if not (prefix := folder.unfinished()):
            raise LenetError(f"There is nothing to resume: {folder.path} holds no unfinished run.")
        checkpoint = open_checkpoint(prefix)
        if checkpoint.record is None:
            raise LenetError(f"{prefix} cannot be resumed without its run record.")
        return cls(checkpoint, checkpoint.record)

    def record_for(self, data: DataInfo, device: Device) -> RunRecord:
        return replace(self.record, device=device)  # It may have moved to another machine.


Run = NewRun | ResumedRun


class Request(NamedTuple):
    """What a caller of `train` asks for. None stands for what was not given."""

    recipe: RecipeSource | None
    changes: dict[str, Any]
    dataset: DataSource | None
    data_dir: Folder | None
    wishes: Wishes
    engine: str | None
    seed: int | None
    towers: int | None

    def run_of(self, as_written: Recipe, recipe: Recipe) -> NewRun:
        seed = DEFAULT_SEED if self.seed is None else self.seed
        return NewRun(as_written, recipe, self.engine or DEFAULT_ENGINE, seed, self.towers)


def rehearsal_of(data: Dataset) -> Mix:
    """A model's own data in each batch keeps it from forgetting that as it learns a small set."""
    rows = data.split(DEFAULT_VALIDATION).training
    return Mix(data.train_images[rows], data.train_labels[rows], REHEARSED_SHARE)


def _overridden_settings(as_written: Recipe, as_run: Recipe) -> dict[str, Any]:
    """What the recipe said, wherever a flag or the data folder changed it."""
    written, run = by_dotted_key(as_written), by_dotted_key(as_run)
    return {key: written.get(key) for key in written | run if written.get(key) != run.get(key)}
