"""`train`: one run, from its settings to its folder."""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tf_lenet.arguments import checked_arguments
from tf_lenet.checkpoints.finding import DEFAULT_FOLDER
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.datasets.sources import Folder
from tf_lenet.descriptions.recipe import checked_seed
from tf_lenet.descriptions.recipe_changes import change_recipe, flag_changes
from tf_lenet.descriptions.recipe_files import RecipeSource, load_lineage
from tf_lenet.devices.choosing import check_device
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.errors import LenetError
from tf_lenet.model import Model
from tf_lenet.options import option
from tf_lenet.outputs import check_run_outputs
from tf_lenet.runtime import start_tensorflow
from tf_lenet.training.conflicts import check_no_conflict
from tf_lenet.training.data import data_for, stored_data
from tf_lenet.training.runs import NewRun, ResumedRun, Run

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
    configure: bool = False,
) -> Model:
    """Trains a recipe, tests it, saves it, and returns the model.

    Args:
        recipe: A built-in recipe's name or a TOML file's path. Default: "blog".
        engine: "v1" (the default) or "keras".
        seed: Decides the starting weights, the batches, dropout and distortions. Default: 1.
        checkpoint_dir: Where the run is saved. With None, nothing is written.
        dataset: A data set's name, such as "fashion_mnist". Default: the recipe's.
        data_dir: A folder with the data set's four IDX files.
        steps: Train for this many steps, whatever the recipe says.
        epochs: Or for this many passes over the training rows.
        batch_size: Examples in a step. Default: the recipe's.
        learning_rate: The peak rate. Default: the recipe's.
        resume: Carry on with the interrupted run in `checkpoint_dir`, with its stored settings.
        force: Replace a file in `checkpoint_dir` that belongs to no run, and keep a copy of it.
        device: "cpu", "gpu", or "auto" for a GPU if one works.
        towers: The parts that each batch is split into, 1 to 8. Default: by the cores.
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
    if not save_every >= 0:
        raise LenetError(f"{option('save_every')} must be 0 seconds or more, not {save_every}.")
    changes = flag_changes(steps, epochs, batch_size, learning_rate)

    with contextlib.ExitStack() as locks:
        run: Run
        if resume:
            folder = _claim(checkpoint_dir, force, locks)
            run = ResumedRun.found_in(folder)
            choices = {"engine": engine, "seed": seed, "dataset": dataset, "towers": towers}
            check_no_conflict(run.record, recipe, changes, choices)
            data = stored_data(run.record.data, data_dir)
        else:
            lineage = load_lineage(recipe or "blog")
            changed = change_recipe(lineage[-1], changes)
            seed = checked_seed(DEFAULT_SEED if seed is None else seed)
            run = NewRun(lineage[-1], changed, engine or DEFAULT_ENGINE, seed, towers)
            data = data_for([[*lineage, changed]], dataset, data_dir)
            folder = _claim(checkpoint_dir, force, locks)

        place = start_tensorflow(device, configure)
        from tf_lenet.training.supervise import supervise  # noqa: PLC0415

        dataset_in_memory = data.get()
        try:
            loop = supervise(run, dataset_in_memory, place, folder, save_every, report).loop
        except OSError as error:
            raise LenetError(
                f"Cannot save in {checkpoint_dir}: {error.strerror}. Earlier runs there are whole."
                f" Make room; {option('resume', True)} then carries on from this run's last"
                " save, if it has one."
            ) from error

    if report:
        report(f"Time taken: {time.perf_counter() - started:.1f} s, testing and saving included")
    record = loop.record
    return Model(record.architecture, loop.state(), record.data, record, record.engine, place)


def _claim(path: Folder | None, force: bool, locks: contextlib.ExitStack) -> RunFolder | None:
    """The folder, locked against other trainings and checked to be safe to save in."""
    if path is None:
        return None
    folder = locks.enter_context(RunFolder(Path(path).expanduser()))
    check_run_outputs(folder, force)
    return folder
