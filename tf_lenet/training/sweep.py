"""`sweep`: recipes x settings x seeds, ranked on validation data."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tf_lenet.arguments import checked_arguments
from tf_lenet.checkpoints.file_names import RECORD_FILE
from tf_lenet.checkpoints.record import RunRecord, digest, parse_record
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.locating import DataSource, Folder
from tf_lenet.datasets.splitting import first_rows_are_mixed
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe import Distortions
from tf_lenet.descriptions.recipe_changes import Settings, flag_changes
from tf_lenet.descriptions.recipe_files import RecipeSource, recipe_paths
from tf_lenet.devices.choosing import check_device
from tf_lenet.disk import writing
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.errors import LenetError
from tf_lenet.options import is_spelled_for_shell, option
from tf_lenet.outputs import Outputs, ever_written, has_receipt
from tf_lenet.runtime import start_tensorflow
from tf_lenet.training import workers
from tf_lenet.training.chance import chance_note
from tf_lenet.training.data import data_for
from tf_lenet.training.ranking import Ranking
from tf_lenet.training.reporting import Report, print_progress
from tf_lenet.training.runs import NewRun
from tf_lenet.training.variants import Variant, Vary, make_variants

RESULTS, COMPARISON, CURVES = "results.csv", "comparison.png", "curves.png"
RESULTS_HEADER = (
    b"variant,runs,validation_mean,validation_std,test_mean,test_std,parameters,train_seconds\r\n"
)

Trial = tuple[Variant, int]  # With its seed.


@checked_arguments
def sweep(
    recipe: RecipeSource | list[Any] = "blog",
    *,
    vary: Vary | None = None,
    seeds: int = 3,
    output: Folder = "sweep",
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
    engine: str = DEFAULT_ENGINE,
    device: str = "auto",
    scheduler: str | None = None,
    force: bool = False,
    report: Callable[[str], None] | None = print_progress,
    configure: bool = False,
) -> Ranking:
    """Trains recipes x settings x seeds, as far as `output` lacks them, and ranks them.

    Args:
        recipe: A recipe as `train` takes it, or a list of them.
        vary: Values by recipe key, such as {"learning_rate": [0.01, 0.001]}. Every combination
            is trained.
        seeds: Each is trained with the seeds from 1 to this.
        output: The folder for the runs, the table and the pictures.
        scheduler: A Dask scheduler's address. Default: a process for each core here.

    The others are as for `train`, and hold for every run.

    Returns:
        A dict of the "runs", their "table" and those that "failed". Its `plot()` draws them.
    """
    check_engine(engine)
    check_device(device)
    recipes = recipe if isinstance(recipe, list) else [recipe]
    changes = flag_changes(
        set,
        steps=steps,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        train_examples=train_examples,
    )
    variants, compared = make_variants(recipes, vary or [], changes, seeds)
    if dataset is None and data_dir is None and len({v.recipe.dataset for v in variants}) > 1:
        raise LenetError(
            f"These recipes are for different data sets. Choose one with {option('dataset')}."
        )
    output, say = Path(output).expanduser(), report or (lambda _: None)
    pending = data_for(
        [v.lineage for v in variants], dataset, data_dir, Wishes.checked(kind, image_size), compared
    )
    outputs = Outputs(
        "sweep",
        [output / name for name in (RESULTS, COMPARISON, CURVES)],
        force=force,
        inputs=[*(path for source in recipes for path in recipe_paths(source)), *pending.files],
        is_own=_is_own,
    )
    writing.check_writable(output / "runs")
    if pending.needs_tensorflow:  # Otherwise only the workers need it.
        start_tensorflow("cpu", configure)
    data = pending.get()
    for note in data.notes:
        say(note)
    if not all(data.split_for(variant.recipe).validation.size for variant in variants):
        raise LenetError(f"{data.info.name} is too small to hold out rows to rank the runs on.")
    folders = _folders(output / "runs", variants, seeds, engine, data)
    with RunFolder(output):  # For its lock.
        stored = {run: record for run, folder in folders.items() if (record := _record_in(folder))}
        data = _held_out_as_before(data, stored.values())
        done = {run: record for run, record in stored.items() if _comparable(record, data)}
        missing = [run for run in folders if run not in done]
        say(f"{len(folders)} runs, of which {len(done)} are already done.")
        if outdated := len(stored) - len(done):
            say(f"{outdated} used the data in another way; each is kept in its earlier/.")
        trained, failed = (
            _train(missing, folders, data, engine, device, scheduler, say) if missing else ({}, [])
        )
        done |= trained

        records: dict[str, list[RunRecord]] = {variant.label: [] for variant in variants}
        for run in folders:
            records[run[0].label] += [done[run]] if run in done else []
        ranking = Ranking(records, failed)
        if ranking["table"]:
            _keep_unreceipted(output, say)
            files = {f"{name}.png": figure.as_file() for name, figure in ranking.plot().items()}
            files[RESULTS] = writing.as_csv(ranking["table"])
            outputs.write({output / name: contents for name, contents in files.items()})
    return ranking


def _is_own(path: Path) -> bool:
    if has_receipt("sweep", path):
        return True
    # A sweep of format 1 left no receipts. Its runs, and its table's header, show what it is.
    results = path.with_name(RESULTS)
    return (
        path.is_file()
        and path.name != CURVES
        and results.is_file()
        and not ever_written("sweep", path)
        and any(path.parent.glob(f"runs/*/{RECORD_FILE}"))
        and results.read_bytes().startswith(RESULTS_HEADER)
        and (path == results or b"Matplotlib" in path.read_bytes()[:200])
    )


def _keep_unreceipted(output: Path, say: Report) -> None:
    """Without a receipt, nothing shows whether the user has edited a file. So a copy is kept."""
    paths = [output / name for name in (RESULTS, COMPARISON)]
    files = {p.name: p.read_bytes() for p in paths if _is_own(p) and not has_receipt("sweep", p)}
    if files:
        writing.create_folder(kept := RunFolder(output).next_earlier(), files)
        say(f"The earlier {' and '.join(files)} are kept in {kept}.")


def _held_out_as_before(data: Dataset, stored: Iterable[RunRecord]) -> Dataset:
    """All runs are ranked on the same rows. Where the first ones were fair, they stay in use."""
    if any(r.data.held_out == "first_rows" for r in stored) and first_rows_are_mixed(
        data.train_labels
    ):
        return dataclasses.replace(data, info=replace(data.info, held_out="first_rows"))
    return data


def _comparable(record: RunRecord, data: Dataset) -> bool:
    """Whether a stored run read, split and distorted the data as a new one will."""
    augment = record.settings.augment

    def usage(info: DataInfo) -> tuple[object, ...]:
        distortions = augment.for_data(info)
        return (
            *(info.white, info.held_out, info.image_shape, distortions),
            info.prepared and info.preparation,
            info.fill if distortions != Distortions() else None,
            augment.european and info.is_like_mnist,
        )

    return usage(record.data) == usage(data.info)


def _folders(
    runs: Path, variants: list[Variant], seeds: int, engine: str, data: Dataset
) -> dict[Trial, Path]:
    """A name's end changes with whatever changes the run, so none is ever taken for another."""
    # Its start is only for people, and may have been spelled in another way.
    present = {"-".join(path.name.split("-")[-2:]): path for path in sorted(runs.glob("*-seed*"))}
    folders = {}
    for variant in variants:
        identity = digest(msgspec.json.encode([variant.recipe, engine, data.info.fingerprint]))
        start = re.sub(r"[^\w.=]+", "-", variant.short_label).encode()[:120].decode(errors="ignore")
        for seed in range(1, seeds + 1):
            end = f"{identity[:10]}-seed{seed}"
            folders[variant, seed] = present.get(end, runs / f"{start.strip('.-')}-{end}")
    return folders


def _record_in(folder: Path) -> RunRecord | None:
    """None if the run is missing or damaged."""
    with contextlib.suppress(LenetError):
        return open_checkpoint(folder).record
    return None


def _train(
    runs: list[Trial],
    folders: dict[Trial, Path],
    data: Dataset,
    engine: str,
    device: str,
    scheduler: str | None,
    say: Report,
) -> tuple[dict[Trial, RunRecord], list[dict[str, Any]]]:
    """Saves each run as it arrives. Returns the finished ones' records, and the failures."""
    records, failed = {}, []
    pool = (
        workers.cluster(scheduler, data, device)
        if scheduler
        else workers.local(data, len(runs), device)
    )
    with pool as (executor, shared_data):
        futures = {}
        for variant, seed in runs:
            # A run has one core, so one tower; but with batch norm, the recipe's groups decide.
            towers = None if variant.recipe.has_batch_norm else 1
            new_run = NewRun(variant.as_written, variant.recipe, engine, seed, towers)
            task = new_run, shared_data, device, is_spelled_for_shell()
            futures[executor.submit(workers.train_run, *task)] = variant, seed
        for count, future in enumerate(as_completed(futures), 1):
            variant, seed = run = futures.pop(future)
            try:
                files = future.result()
            except Exception as error:  # Whatever ended this run, the others go on.
                message = str(error) if isinstance(error, LenetError) else repr(error)
                failed.append({"variant": variant.label, "seed": seed, "error": message})
                outcome = f"failed: {message}"
            else:
                _save(folders[run], files)
                records[run] = parse_record(files[RECORD_FILE], folders[run] / RECORD_FILE)
                outcome = f"saved in {folders[run]}"
            say(f"[{count}/{len(runs)}] {variant.label}, seed {seed}: {outcome}")
            if run in records and (note := chance_note(records[run], data)):
                say(note)
    return records, failed


def _save(path: Path, files: writing.Files) -> None:
    if path.exists():  # What is there is damaged or outdated, and is kept all the same.
        with RunFolder(path) as folder:
            folder.publish(files)
    else:
        writing.create_folder(path, files)
