"""`sweep`: recipes x settings x seeds, ranked on validation data."""

import contextlib
import itertools
import logging
import math
import os
import re
import statistics
import tomllib
from collections.abc import Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.files import writing
from tf_lenet.files.datasets import Dataset
from tf_lenet.files.record import RunRecord, digest
from tf_lenet.files.run_folder import RunFolder
from tf_lenet.files.saved_files import open_checkpoint
from tf_lenet.jobs import workers
from tf_lenet.jobs.training_data import load_training_data

HELD_OUT = 5000
MAX_RUNS = 10_000
SHORT_KEYS = {"learning_rate": "optimizer.learning_rate"}  # As `train`'s flag has it.

log = logging.getLogger(__name__)


class Variant(NamedTuple):
    label: str
    recipe: Recipe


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
) -> dict[str, Any]:
    """Runs what `output` lacks. `changes` are recipe keys that hold for every run."""
    variants = _variants(recipes, vary, changes, seeds)
    if not (dataset or data_dir) and len({variant.recipe.dataset for variant in variants}) > 1:
        raise LenetError("These recipes are for different data sets. Choose one with --dataset.")
    data = load_training_data([variant.recipe for variant in variants], dataset, data_dir)
    folders = {
        (variant, seed): output / "runs" / _folder_name(variant, seed, engine, data)
        for variant in variants
        for seed in range(1, seeds + 1)
    }
    with RunFolder(output):  # For its lock.
        missing = [run for run, folder in folders.items() if not _record_in(folder)]
        log.info(
            "%d runs, of which %d are already done.", len(folders), len(folders) - len(missing)
        )
        failed = _train(missing, folders, data, engine, device, scheduler) if missing else []

        records: dict[str, list[RunRecord]] = {variant.label: [] for variant in variants}
        for (variant, _), folder in folders.items():
            if record := _record_in(folder):
                records[variant.label].append(record)
        table = [_row(label, runs) for label, runs in records.items() if runs]
        table.sort(key=lambda row: -row["validation_mean"])
        if table:
            from tf_lenet.plots.training import comparison

            writing.replace_file(output / "results.csv", writing.as_csv(table))
            ranked = {row["variant"]: records[row["variant"]] for row in table}
            writing.replace_file(output / "comparison.png", comparison(ranked))
    runs = [msgspec.to_builtins(record) for runs in records.values() for record in runs]
    return {"runs": runs, "table": table, "failed": failed}


def _variants(
    recipes: Sequence[str], vary: Sequence[str], changes: dict[str, Any], seeds: int
) -> list[Variant]:
    options: dict[str, list[str]] = {}
    for text in vary:
        key, _, values = text.partition("=")
        if not values or key in ("validation", "dataset", *options):
            raise LenetError(
                f"--vary={text} must be KEY=V1,V2, for a recipe key that is varied once."
                " `validation` and `dataset` cannot vary: the runs could not be compared."
            )
        options[key] = [value.strip() for value in re.split(r",(?![^\[]*\])", values)]
    if not 0 < (count := len(recipes) * math.prod(map(len, options.values())) * seeds) <= MAX_RUNS:
        raise LenetError(f"That makes {count:,} runs; a sweep has 1 to {MAX_RUNS:,}.")

    variants: dict[Recipe, str] = {}
    for source in recipes:
        base = change_recipe(load_recipe(source), changes | {"validation": HELD_OUT})
        for combination in itertools.product(*options.values()):
            chosen = dict(zip(options, combination, strict=True))
            label = " ".join([source, *(f"{key}={value}" for key, value in chosen.items())])
            varied = {SHORT_KEYS.get(key, key): _value(text) for key, text in chosen.items()}
            if (recipe := change_recipe(base, varied)) in variants:
                raise LenetError(f"`{label}` is the same as `{variants[recipe]}`.")
            variants[recipe] = label
    return [Variant(label, recipe) for recipe, label in variants.items()]


def _value(text: str) -> Any:
    """As TOML reads it; a word needs no quotes."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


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
    runs: list[tuple[Variant, int]],
    folders: dict[tuple[Variant, int], Path],
    data: Dataset,
    engine: str,
    device: str,
    scheduler: str | None,
) -> list[dict[str, Any]]:
    """Saves each run as it arrives, and returns those that failed."""
    failed = []
    pool = workers.cluster(scheduler, data) if scheduler else workers.local(data, len(runs))
    with pool as (executor, shared_data):
        futures = {
            executor.submit(workers.train_run, v.recipe, shared_data, engine, seed, device): (
                v,
                seed,
            )
            for v, seed in runs
        }
        for count, future in enumerate(as_completed(futures), 1):
            variant, seed = run = futures.pop(future)
            try:
                files = future.result()
            except Exception as error:  # Whatever ended this run, the others go on.
                message = str(error) if isinstance(error, LenetError) else repr(error)
                failed.append({"variant": variant.label, "seed": seed, "error": message})
                outcome = f"failed: {message}"
            else:
                if folders[run].exists():  # It was damaged.
                    writing.remove_folder(folders[run])
                writing.create_folder(folders[run], files)
                outcome = f"saved in {folders[run]}"
            log.info("[%d/%d] %s, seed %d: %s", count, len(runs), variant.label, seed, outcome)
    return failed


def _row(label: str, runs: list[RunRecord]) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": label, "runs": len(runs)}
    for split in "validation", "test":
        accuracies = [getattr(run, f"{split}_accuracy") for run in runs]
        row[f"{split}_mean"] = statistics.mean(accuracies)
        row[f"{split}_std"] = statistics.stdev(accuracies) if len(runs) > 1 else None
    seconds = statistics.mean(run.train_seconds for run in runs)
    return row | {"parameters": runs[0].parameters, "train_seconds": seconds}
