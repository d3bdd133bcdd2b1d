"""`sweep`: recipes x settings x seeds, ranked on validation data."""

import contextlib
import dataclasses
import logging
import os
import re
import statistics
from collections.abc import Iterable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tf_lenet import plots
from tf_lenet.checkpoints.file_names import RECORD_FILE
from tf_lenet.checkpoints.record import RunRecord, digest, parse_record
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.splitting import first_rows_are_mixed
from tf_lenet.descriptions.recipe import Distortions
from tf_lenet.descriptions.recipe_files import recipe_paths
from tf_lenet.disk import writing
from tf_lenet.errors import LenetError
from tf_lenet.options import is_spelled_for_shell
from tf_lenet.outputs import Outputs, ever_written, has_receipt
from tf_lenet.runtime import start_tensorflow
from tf_lenet.training import workers
from tf_lenet.training.chance import chance_note
from tf_lenet.training.data import data_for
from tf_lenet.training.runs import NewRun
from tf_lenet.training.variants import HELD_OUT, Variant, make_variants

RESULTS, COMPARISON = "results.csv", "comparison.png"
RESULTS_HEADER = (
    b"variant,runs,validation_mean,validation_std,test_mean,test_std,parameters,train_seconds\r\n"
)

Trial = tuple[Variant, int]  # With its seed.

log = logging.getLogger(__name__)


def sweep(
    recipes: Sequence[str],
    vary: Sequence[str],
    seeds: int,
    output: Path,
    *,
    changes: dict[str, Any],
    engine: str,
    device: str,
    dataset: str | None,
    data_dir: str | os.PathLike[str] | None,
    scheduler: str | None,
    force: bool,
) -> dict[str, Any]:
    """Runs what `output` lacks. `changes` are recipe keys that hold for every run."""
    variants, compared = make_variants(recipes, vary, changes, seeds)
    if not (dataset or data_dir) and len({variant.recipe.dataset for variant in variants}) > 1:
        raise LenetError("These recipes are for different data sets. Choose one with --dataset.")
    outputs = Outputs(
        "sweep",
        [output / RESULTS, output / COMPARISON],
        force=force,
        inputs=[path for source in recipes for path in recipe_paths(source)],
        is_own=_is_own,
    )
    writing.check_writable(output / "runs")
    pending = data_for([v.lineage for v in variants], dataset, data_dir, compared)
    if pending.needs_tensorflow:  # Otherwise only the workers need it.
        start_tensorflow("cpu", configure_first=True)
    data = pending.get()
    if not data.split(HELD_OUT).validation.size:
        raise LenetError(f"{data.info.name} is too small to hold out rows to rank the runs on.")
    folders = {
        (variant, seed): output / "runs" / _folder_name(variant, seed, engine, data)
        for variant in variants
        for seed in range(1, seeds + 1)
    }
    with RunFolder(output):  # For its lock.
        stored = {run: record for run, folder in folders.items() if (record := _record_in(folder))}
        data = _held_out_as_before(data, stored.values())
        done = {run: record for run, record in stored.items() if _comparable(record, data)}
        missing = [run for run in folders if run not in done]
        log.info("%d runs, of which %d are already done.", len(folders), len(done))
        if outdated := len(stored) - len(done):
            log.info("%d used the data in a faulty way; each is kept in its earlier/.", outdated)
        trained, failed = (
            _train(missing, folders, data, engine, device, scheduler) if missing else ({}, [])
        )
        done |= trained

        records: dict[str, list[RunRecord]] = {variant.label: [] for variant in variants}
        for run in folders:
            records[run[0].label] += [done[run]] if run in done else []
        table = [_row(label, runs) for label, runs in records.items() if runs]
        table.sort(key=lambda row: -row["validation_mean"])
        if table:
            ranked = {
                row["variant"]: [run.validation_accuracy or 0 for run in records[row["variant"]]]
                for row in table
            }
            _keep_unreceipted(output)
            outputs.write(
                {
                    output / RESULTS: writing.as_csv(table),
                    output / COMPARISON: plots.training.comparison(ranked),
                }
            )
    runs = [msgspec.to_builtins(record) for runs in records.values() for record in runs]
    return {"runs": runs, "table": table, "failed": failed}


def _is_own(path: Path) -> bool:
    if has_receipt("sweep", path):
        return True
    # A sweep of format 1 left no receipts. Its runs, and its table's header, show what it is.
    results = path.with_name(RESULTS)
    return (
        path.is_file()
        and results.is_file()
        and not ever_written("sweep", path)
        and any(path.parent.glob(f"runs/*/{RECORD_FILE}"))
        and results.read_bytes().startswith(RESULTS_HEADER)
        and (path == results or b"Matplotlib" in path.read_bytes()[:200])
    )


def _keep_unreceipted(output: Path) -> None:
    """Without a receipt, nothing shows whether the user has edited a file. So a copy is kept."""
    paths = [output / name for name in (RESULTS, COMPARISON)]
    files = {p.name: p.read_bytes() for p in paths if _is_own(p) and not has_receipt("sweep", p)}
    if files:
        writing.create_folder(kept := RunFolder(output).next_earlier(), files)
        log.info("The earlier %s are kept in %s.", " and ".join(files), kept)


def _held_out_as_before(data: Dataset, stored: Iterable[RunRecord]) -> Dataset:
    """All runs are ranked on the same rows. Where the first ones were fair, they stay in use."""
    if any(r.data.held_out == "first_rows" for r in stored) and first_rows_are_mixed(
        data.train_labels
    ):
        return dataclasses.replace(data, info=replace(data.info, held_out="first_rows"))
    return data


def _comparable(record: RunRecord, data: Dataset) -> bool:
    """Whether a stored run read, split and distorted the data as a new one will."""
    then, now = record.data, data.info
    distorted = record.settings.augment.for_data(now) != Distortions()
    return (then.white, then.held_out, then.kind) == (now.white, now.held_out, now.kind) and (
        then.fill == now.fill or not distorted
    )


def _folder_name(variant: Variant, seed: int, engine: str, data: Dataset) -> str:
    """It changes with whatever changes the run, so a finished run is never taken for another."""
    identity = digest(msgspec.json.encode([variant.recipe, engine, data.info.fingerprint]))
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', variant.recipe.name)[:40]}-{identity[:10]}-seed{seed}"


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
            log.info("[%d/%d] %s, seed %d: %s", count, len(runs), variant.label, seed, outcome)
            if run in records and (note := chance_note(records[run], data)):
                log.warning("%s", note)
    return records, failed


def _save(path: Path, files: writing.Files) -> None:
    if path.exists():  # What is there is damaged or outdated, and is kept all the same.
        with RunFolder(path) as folder:
            folder.publish(files)
    else:
        writing.create_folder(path, files)


def _row(label: str, runs: list[RunRecord]) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": label, "runs": len(runs)}
    for split in "validation", "test":
        accuracies = [getattr(run, f"{split}_accuracy") for run in runs]
        row[f"{split}_mean"] = statistics.mean(accuracies)
        row[f"{split}_std"] = statistics.stdev(accuracies) if len(runs) > 1 else None
    seconds = statistics.mean(run.train_seconds for run in runs)
    return row | {"parameters": runs[0].parameters, "train_seconds": seconds}
