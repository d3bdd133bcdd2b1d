"""The recipes that a sweep compares: each given one, with each combination of --vary's values."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe, full_key, parse_value
from tf_lenet.descriptions.recipe_files import RecipeSource, load_lineage
from tf_lenet.errors import LenetError
from tf_lenet.options import option

Vary = dict[str, Any] | list[str] | str  # Lists of values by key, or KEY=V1,V2.

HELD_OUT = 5000
MAX_RUNS = 10_000
FIXED_KEYS = {
    "validation": "the runs could not be compared",
    "dataset": "the runs could not be compared",
    "name": "it changes nothing in a run",
    "description": "it changes nothing in a run",
}


class Variant(NamedTuple):
    label: str
    short_label: str  # With the recipe's name in place of its path.
    lineage: tuple[Recipe, ...]  # What it comes from, and then itself.

    @property
    def recipe(self) -> Recipe:
        return self.lineage[-1]

    @property
    def as_written(self) -> Recipe:
        return self.lineage[-2]


def make_variants(
    recipes: Sequence[RecipeSource], vary: Vary, changes: dict[str, Any], seeds: int
) -> tuple[list[Variant], list[str]]:
    """The variants, and the keys that have more than one value among them."""
    options = _options(vary, changes)
    count = len(recipes) * math.prod(map(len, options.values())) * seeds
    if not 0 < count <= MAX_RUNS:
        raise LenetError(f"That makes {count:,} runs; a sweep has 1 to {MAX_RUNS:,}.")
    if "validation" in changes:
        raise LenetError(f"`validation` cannot be set: every run holds out {HELD_OUT:,} rows.")

    variants: dict[Recipe, Variant] = {}
    for source in recipes:
        lineage = load_lineage(source)
        base = change_recipe(lineage[-1], changes | {"validation": HELD_OUT})
        name = str(source) if isinstance(source, str | os.PathLike) else base.name
        for combination in itertools.product(*options.values()):
            chosen = dict(zip(options, combination, strict=True))
            settings = [f"{key}={text}" for key, (text, _) in chosen.items()]
            label = " ".join([name, *settings])
            recipe = change_recipe(base, {key: value for key, (_, value) in chosen.items()})
            if recipe in variants:
                raise LenetError(f"`{label}` is the same as `{variants[recipe].label}`.")
            variants[recipe] = Variant(label, " ".join([base.name, *settings]), (*lineage, recipe))
    if len({variant.label for variant in variants.values()}) < len(variants):
        raise LenetError("Two of the recipes have the same name. Give each a `name` of its own.")
    compared = [full_key(key) for key, values in options.items() if len(values) > 1]
    return list(variants.values()), compared


def _options(vary: Vary, changes: dict[str, Any]) -> dict[str, list[tuple[str, Any]]]:
    """Each key's values, both as the user wrote them and as a recipe takes them."""
    if not isinstance(vary, dict):
        texts = [text.partition("=") for text in ([vary] if isinstance(vary, str) else vary)]
        pairs: Any = [(key.strip(), values) for key, _, values in texts]
    options: dict[str, list[tuple[str, Any]]] = {}
    for key, values in vary.items() if isinstance(vary, dict) else pairs:
        if not isinstance(values, Iterable) or (isinstance(values, str) and not values.strip()):
            raise LenetError(
                f"{option('vary')} must be KEY=V1,V2, for a recipe key; `{key}` has no such values."
            )
        if key in FIXED_KEYS:
            raise LenetError(f"`{key}` cannot vary: {FIXED_KEYS[key]}.")
        # A run has steps or epochs, so setting either undoes the other.
        rivals = {"steps", "epochs"} if key in ("steps", "epochs") else {full_key(key)}
        if taken := rivals & {*changes, *map(full_key, options)}:
            raise LenetError(f"Varying `{key}` would undo another setting of `{taken.pop()}`.")
        if isinstance(values, str):
            # A comma inside brackets, as in kernel=3,[3,5], belongs to its value.
            words = [word.strip() for word in re.split(r",(?![^\[]*\])", values)]
            options[key] = [(word, parse_value(word)) for word in words]
        else:
            options[key] = [(str(value), value) for value in values]
    return options
