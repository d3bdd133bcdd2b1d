"""The kinds of run: new, and resumed. Each gives the record and the checkpoint to begin from."""

import importlib.metadata
import platform
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from tf_lenet import __version__
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint, open_checkpoint
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_tables import by_dotted_key
from tf_lenet.devices import Device
from tf_lenet.engine.tower_count import choose_towers
from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf


@dataclass(frozen=True)
class NewRun:
    as_written: Recipe  # Before any flag changed it.
    recipe: Recipe
    engine: str
    seed: int
    towers: int | None  # None: as many as suit the device.
    checkpoint = None  # It begins from random weights.

    def record_for(self, data: DataInfo, device: Device) -> RunRecord:
        recipe = replace(self.recipe, dataset=data.name)
        architecture = recipe.architecture(data.image_shape, data.classes)
        return RunRecord(
            recipe=recipe.name,
            dataset=data.name,
            engine=self.engine,
            seed=self.seed,
            device=device,
            towers=choose_towers(recipe, device, self.towers),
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
        )


@dataclass(frozen=True)
class ResumedRun:
    checkpoint: VerifiedCheckpoint
    record: RunRecord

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


def _overridden_settings(as_written: Recipe, as_run: Recipe) -> dict[str, Any]:
    """What the recipe said, wherever a flag or the data folder changed it."""
    written, run = by_dotted_key(as_written), by_dotted_key(as_run)
    return {key: written.get(key) for key in written | run if written.get(key) != run.get(key)}
