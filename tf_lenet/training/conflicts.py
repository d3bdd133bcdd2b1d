"""A resumed run keeps its settings, so any other that the user gives is a conflict."""

from collections.abc import Mapping
from typing import Any

import msgspec

from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets.catalogue import canonical_name
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import (
    DEFAULTS,
    RecipeSource,
    built_in_names,
    load_recipe,
    only_changes,
)
from tf_lenet.descriptions.recipe_tables import by_dotted_key
from tf_lenet.errors import LenetError
from tf_lenet.options import option

FLAG_KEYS = ("steps", "epochs", "batch_size", "optimizer.learning_rate", "dataset")


def check_no_conflict(
    record: RunRecord,
    recipe: RecipeSource | None,
    changes: Mapping[str, Any],
    choices: Mapping[str, Any],
) -> None:
    """`changes` are recipe keys; `choices` are fields of the record, or None where not given."""
    stored = record.settings
    if choices["dataset"] not in (None, record.dataset):
        choices = {**choices, "dataset": canonical_name(choices["dataset"])}
    then = msgspec.structs.asdict(record) | {
        "kind": record.data.kind,
        "image_size": record.data.image_shape[:2],
    }
    then["start_from"] = record.start.source if record.start else None
    conflicts = [option(key) for key, value in choices.items() if value not in (None, then[key])]
    conflicts += [
        option(key.split(".")[-1]) if key in (*FLAG_KEYS, "train_examples") else option("set", key)
        for key in changes
        if change_recipe(stored, {key: changes[key]}) != stored
    ]
    run = (
        f"{record.recipe} on {record.dataset}, {record.engine} engine, towers {record.towers},"
        f" seed {record.seed}"
    )
    if conflicts:
        raise LenetError(
            f"{', '.join(conflicts)} conflicts with the interrupted run ({run})."
            f" {option('resume', True)} needs no other settings."
        )
    repeated = {**changes, **({"dataset": record.dataset} if choices["dataset"] else {})}
    if recipe is not None and (edits := _edits(record, recipe, repeated)):
        raise LenetError(
            f"{option('recipe')} conflicts with the interrupted run ({run}):"
            f" {'; '.join(edits[:5])}."
            f" Leave out {option('recipe')} to finish that run as it began,"
            f" or {option('resume', True)} to start a new one."
        )


def _edits(record: RunRecord, source: RecipeSource, repeated: Mapping[str, Any]) -> list[str]:
    """Where the recipe now differs from the run, but for what flags changed when the run began."""
    recipe = load_recipe(source)
    if record.start:  # Its network was the model's, and so was all else unless a recipe gave that.
        if isinstance(source, dict) and only_changes(source):
            recipe = change_recipe(record.settings, source)
        recipe = msgspec.structs.replace(recipe, layers=record.settings.layers)
    recipe = change_recipe(recipe, repeated)
    given, stored = by_dotted_key(recipe), by_dotted_key(record.settings)
    overridden = record.overridden
    if overridden is None:  # Format 1. Only a built-in recipe is sure to say what it said then.
        keys = FLAG_KEYS if isinstance(source, str) and source in built_in_names() else ()
        overridden = {key: given.get(key) for key in keys}
        if record.data.folder and recipe.dataset == DEFAULTS.dataset:
            overridden["dataset"] = recipe.dataset
    edits = [
        f"`{key}` is {given.get(key, 'not set')}, and the run's is {stored.get(key, 'not set')}"
        for key in stored | given
        if key not in ("name", "description")
        and given.get(key) not in (stored.get(key), overridden.get(key, stored.get(key)))
    ]
    order, stored_order = ([layer.name for layer in r.layers] for r in (recipe, record.settings))
    return edits if order == stored_order else [f"the run's layers are {', '.join(stored_order)}"]
