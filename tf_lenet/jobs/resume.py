"""Picking up an interrupted run with the settings that it was started with."""

from collections.abc import Mapping
from typing import Any

from tf_lenet.descriptions.recipe_changes import change_recipe, flag_changes
from tf_lenet.descriptions.recipe_files import RecipeSource, load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.files.record import RunRecord
from tf_lenet.files.run_folder import RunFolder
from tf_lenet.files.saved_files import SavedFiles, open_checkpoint


def open_unfinished(folder: RunFolder) -> tuple[SavedFiles, RunRecord]:
    if not (prefix := folder.unfinished()):
        raise LenetError(f"There is nothing to resume: {folder.path} holds no unfinished run.")
    saved = open_checkpoint(prefix)
    if saved.record is None:
        raise LenetError(f"{prefix} cannot be resumed without its run record.")
    return saved, saved.record


def check_no_conflict(
    record: RunRecord,
    recipe: RecipeSource | None,
    changes: Mapping[str, Any],
    choices: Mapping[str, Any],
) -> None:
    """`changes` are recipe keys; `choices` are fields of the record, or None where not given."""
    stored = record.settings
    conflicts = [key for key, value in choices.items() if value not in (None, getattr(record, key))]
    conflicts += [key for key in changes if change_recipe(stored, {key: changes[key]}) != stored]
    if recipe is not None:
        # Flags may have changed these when the run began; that makes it no other recipe.
        flagged = flag_changes(
            stored.steps, stored.epochs, stored.batch_size, stored.optimizer.learning_rate
        )
        if change_recipe(load_recipe(recipe), flagged | {"dataset": stored.dataset}) != stored:
            conflicts.append("recipe")
    if conflicts:
        flags = ", ".join(f"--{key.split('.')[-1]}" for key in conflicts)
        raise LenetError(
            f"{flags} conflicts with the interrupted run ({record.recipe} on {record.dataset},"
            f" {record.engine} engine, seed {record.seed}). --resume needs no other settings."
        )
