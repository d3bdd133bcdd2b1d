"""`train`: one run, from its settings to its folder."""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tf_lenet.arguments import checked_arguments
from tf_lenet.checkpoints.finding import DEFAULT_FOLDER
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.datasets import catalogue, sources
from tf_lenet.descriptions.recipe import checked_seed
from tf_lenet.descriptions.recipe_changes import change_recipe, flag_changes
from tf_lenet.descriptions.recipe_files import RecipeSource, load_lineage
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.errors import LenetError
from tf_lenet.model import Model
from tf_lenet.outputs import check_run_outputs
from tf_lenet.runtime import choose_device
from tf_lenet.training.data import Folder, load_training_data
from tf_lenet.training.resume import check_no_conflict, open_unfinished, overridden_settings

DEFAULT_SEED = 1


def print_to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


@checked_arguments
def train(
    recipe: RecipeSource | None = None,
    *,
    engine: str | None = None,
    seed: int | None = None,
    checkpoint_dir: Folder | None = DEFAULT_FOLDER,
    dataset: str | None = None,
    data_dir: Folder | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
    towers: int | None = None,
    save_every: float = 15,
    report: Callable[[str], None] | None = print_to_stderr,
) -> Model:
    """Trains a recipe (default: "blog", on the v1 engine, with seed 1) and returns the model.

    The arguments are the flags of `tf-lenet train`. With `checkpoint_dir=None` nothing is written.
    `report` receives each line of output; with None there is none.
    """
    started = time.perf_counter()
    changes = flag_changes(steps, epochs, batch_size, learning_rate)
    check_engine(engine or DEFAULT_ENGINE)
    checked_seed(seed or 0)
    if not save_every >= 0:
        raise LenetError(f"--save_every must be 0 seconds or more, not {save_every}.")
    lineage = [] if resume else load_lineage(recipe or "blog")
    settings = change_recipe(lineage[-1], changes) if lineage else None

    with contextlib.ExitStack() as stack:
        folder = None
        if checkpoint_dir is not None:
            folder = stack.enter_context(RunFolder(Path(checkpoint_dir).expanduser()))
            check_run_outputs(folder, force)
        if settings:
            data = load_training_data([[*lineage, settings]], dataset, data_dir)
        elif folder:
            saved, record = open_unfinished(folder)
            if dataset not in (None, record.dataset):
                dataset = catalogue.canonical_name(dataset)
            choices = {"engine": engine, "seed": seed, "dataset": dataset, "towers": towers}
            check_no_conflict(record, recipe, changes, choices)
            data = sources.load_again(record.data, data_dir)
        else:
            raise LenetError("There is nothing to resume without a checkpoint_dir.")

        place = choose_device(device)
        from tf_lenet.checkpoints.saver import read_state
        from tf_lenet.training.loop import TrainingLoop, new_record
        from tf_lenet.training.supervise import supervise

        if settings:
            seed = DEFAULT_SEED if seed is None else seed
            record = new_record(settings, data, engine or DEFAULT_ENGINE, seed, place, towers)
            record.overridden = overridden_settings(lineage[-1], record.settings)
        loop = TrainingLoop(record, data, place, None if settings else read_state(saved, record))
        try:
            supervise(loop, folder, save_every, report)
        except OSError as error:
            raise LenetError(
                f"Cannot save in {checkpoint_dir}: {error.strerror}. Earlier runs there are whole."
                " Make room; --resume then carries on from this run's last save, if it has one."
            ) from error

    if report:
        report(f"Time taken: {time.perf_counter() - started:.1f} s, testing and saving included")
    return Model(record.architecture, loop.state(), record.data, record, record.engine, place)
