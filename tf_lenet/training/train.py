"""`train`: one run, from its settings to its folder."""

import contextlib
import dataclasses
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tf_lenet.arguments import checked_arguments
from tf_lenet.checkpoints.file_names import UNFINISHED
from tf_lenet.checkpoints.finding import DEFAULT_FOLDER
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.locating import DataSource, Folder, is_own_name
from tf_lenet.descriptions.recipe import checked_seed
from tf_lenet.descriptions.recipe_changes import Settings, flag_changes
from tf_lenet.descriptions.recipe_files import RecipeSource
from tf_lenet.devices.choosing import check_device
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.errors import LenetError
from tf_lenet.importers.sources import KerasModel, Source, open_source
from tf_lenet.model import Model
from tf_lenet.options import option
from tf_lenet.outputs import check_run_outputs
from tf_lenet.runtime import cores, start_tensorflow
from tf_lenet.training.beginning import new_run, resumed_run, started_run
from tf_lenet.training.painter import painter_apart
from tf_lenet.training.reporting import print_progress
from tf_lenet.training.runs import Request


@checked_arguments
def train(
    recipe: RecipeSource | None = None,
    *,
    engine: str | None = None,
    seed: int | None = None,
    checkpoint_dir: Folder | None = DEFAULT_FOLDER,
    dataset: DataSource | None = None,
    data_dir: Folder | None = None,
    kind: str | None = None,
    image_size: int | str | tuple[int, ...] | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    train_examples: int | None = None,
    set: Settings | None = None,
    start_from: Folder | Model | KerasModel | None = None,
    pixels: str | None = None,
    copy: int | None = None,
    keep_prob: float | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
    towers: int | None = None,
    save_every: float = 15,
    report: Callable[[str], None] | None = print_progress,
    configure: bool = False,
) -> Model:
    """Trains a recipe, tests it, saves it, and returns the model.

    Args:
        recipe: A built-in recipe's name, a TOML file's path, or a dict of such a file's keys. A
            dict with no `extends` and no list of `layers` changes the default, "blog".
        engine: "v1" (the default) or "keras".
        seed: Decides the starting weights, the batches, dropout and distortions. Default: 1.
        checkpoint_dir: Where the run is saved. With None, nothing is written.
        dataset: A name, such as "fashion_mnist"; the path of a folder of class folders, an .npz
            or a .csv; `(images, labels)`, or two such pairs. Default: the recipe's.
        data_dir: A folder with the data set's four IDX files, or with class folders.
        kind: "digits", "objects" or "symbols". Default: what the data shows.
        image_size: The input's side, or its (height, width). Default: by the data.
        steps: Train for this many steps, whatever the recipe says.
        epochs: Or for this many passes over the training rows.
        batch_size: Examples in a step. Default: the recipe's.
        learning_rate: The peak rate. Default: the recipe's.
        train_examples: Train on only this many rows, with each class in its share.
        set: Changes to the recipe, such as {"layers.conv1.kernel": 3}.
        start_from: A model, or anything that `load` takes, to train on from.
        pixels, copy, keep_prob: As for `load`, if `start_from` is somebody else's model.
        resume: Carry on with the interrupted run in `checkpoint_dir`, with its stored settings.
        force: Replace a file in `checkpoint_dir` that belongs to no run, and keep a copy of it.
        device: "cpu", "gpu", or "auto" for a GPU if one works.
        towers: The parts that each batch is split into, up to 32. Default: by cores and size.
        save_every: Seconds between saves along the way.
        report: Is given each line of output. With None, there is none.
        configure: Call `tf_lenet.configure()` once all is checked, and hide from this process
            every card that is not used, as the command line does.

    Raises:
        LenetError: For a mistake in the arguments or the files, and for a run that diverges.
    """
    started = time.perf_counter()
    check_engine(engine or DEFAULT_ENGINE)
    check_device(device)
    checked_seed(seed or 0)
    if not save_every >= 0:
        raise LenetError(f"{option('save_every')} must be 0 seconds or more, not {save_every}.")
    changes = flag_changes(
        set,
        steps=steps,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        train_examples=train_examples,
    )
    wishes = Wishes.checked(kind, image_size)
    request = Request(recipe, changes, dataset, data_dir, wishes, engine, seed, towers)
    hints = {"pixels": pixels, "copy": copy, "keep_prob": keep_prob}
    source = _source(start_from, hints, None if resume else checkpoint_dir)

    with contextlib.ExitStack() as held:
        if resume:
            folder = _claim(checkpoint_dir, force, held)
            begin = resumed_run(request, source, folder)
        else:
            begin = started_run(request, source, hints) if source else new_run(request)
            folder = _claim(checkpoint_dir, force, held)

        # While TensorFlow loads, all cores but one are idle.
        has_spare_core = configure and "tensorflow" not in sys.modules and cores() > 1
        painter = held.enter_context(painter_apart()) if folder and has_spare_core else None
        chosen = start_tensorflow(device, configure)
        from tf_lenet.training.supervise import supervise  # noqa: PLC0415

        run, data = begin(chosen)
        try:
            loop = supervise(run, data, chosen, folder, save_every, report, painter=painter).loop
        except OSError as error:
            raise LenetError(
                f"Cannot save in {checkpoint_dir}: {error.strerror}. Earlier runs there are whole."
                f" Make room; {option('resume', True)} then carries on from this run's last"
                " save, if it has one."
            ) from error

    if report:
        report(f"Time taken: {time.perf_counter() - started:.1f} s, testing and saving included")
    record = loop.record
    # Arrays cannot be read again, and pictures take time to.
    kept = dataclasses.replace(data, notes=()) if is_own_name(data.info.name) else None
    return Model(
        record.architecture, loop.state(), record.data, record, record.engine, chosen, dataset=kept
    )


def _source(
    start_from: Folder | Model | KerasModel | None, hints: dict[str, Any], saved_in: Folder | None
) -> Source | Model | None:
    if start_from is None or isinstance(start_from, Model):
        if given := [name for name, value in hints.items() if value is not None]:
            raise LenetError(
                f"{option(given[0])} describes the file that {option('start_from')} names."
            )
        return start_from
    source = open_source(start_from)
    folder = saved_in and Path(saved_in).expanduser().resolve()
    if isinstance(source, VerifiedCheckpoint) and folder in (
        (place := source.prefix.resolve().parent),
        place.parents[1] if place.parent.name == UNFINISHED else place,
    ):
        raise LenetError(
            f"The new run would take the place of {source.prefix}, which it starts from."
            f" Give another {option('checkpoint_dir')}."
        )
    return source


def _claim(path: Folder | None, force: bool, held: contextlib.ExitStack) -> RunFolder | None:
    """The folder, locked against other trainings and checked to be safe to save in."""
    if path is None:
        return None
    folder = held.enter_context(RunFolder(Path(path).expanduser()))
    check_run_outputs(folder, force)
    return folder
