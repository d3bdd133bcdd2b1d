"""The three ways for a run to begin: new, started from a model, or resumed.

Each checks at once all that needs no TensorFlow, and returns the rest as a function, which is
called with the device when TensorFlow has started.
"""

from collections.abc import Callable
from typing import Any

from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.locating import locate
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_lineage
from tf_lenet.devices import Device
from tf_lenet.importers.sources import Source, name_of
from tf_lenet.model import Model
from tf_lenet.training.conflicts import check_no_conflict
from tf_lenet.training.data import data_for, stored_data
from tf_lenet.training.runs import Request, ResumedRun, Run

Begin = Callable[[Device], tuple[Run, Dataset]]


def new_run(request: Request) -> Begin:
    lineage = load_lineage(request.recipe or "blog")
    run = request.run_of(lineage[-1], change_recipe(lineage[-1], request.changes))
    data = data_for([[*lineage, run.recipe]], request.dataset, request.data_dir, request.wishes)
    return lambda _: (run, data.get())


def started_run(request: Request, source: Source | Model, hints: dict[str, Any]) -> Begin:
    """Its recipe and its data depend on the model, which takes TensorFlow to read."""

    def begin(device: Device) -> tuple[Run, Dataset]:
        from tf_lenet.training.starting import run_from  # noqa: PLC0415

        return run_from(source, hints, request, device)

    return begin


def resumed_run(request: Request, source: Source | Model | None, folder: RunFolder | None) -> Begin:
    run, place = ResumedRun.found_in(folder), locate(request.dataset, None)
    choices = {
        "engine": request.engine,
        "seed": request.seed,
        "dataset": place.name,
        "towers": request.towers,
        "kind": request.wishes.kind,
        "image_size": request.wishes.size,
        "start_from": source and name_of(source),
    }
    check_no_conflict(run.record, request.recipe, request.changes, choices)
    data = stored_data(run.record.data, place.own or place.idx_folder or request.data_dir)
    return lambda _: (run, data.get())
