"""The recipes that a sweep compares: each given one, with each combination of --vary's values."""

import contextlib
import itertools
import math
import re
import tomllib
from collections.abc import Sequence
from typing import Any, NamedTuple

from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_lineage
from tf_lenet.errors import LenetError

HELD_OUT = 5000
MAX_RUNS = 10_000
SHORT_KEYS = {"learning_rate": "optimizer.learning_rate"}  # As `train`'s flag has it.
FIXED_KEYS = {
    "validation": "the runs could not be compared",
    "dataset": "the runs could not be compared",
    "name": "it changes nothing in a run",
    "description": "it changes nothing in a run",
}


class Variant(NamedTuple):
    label: str
    lineage: tuple[Recipe, ...]  # What it comes from, and then itself.

    @property
    def recipe(self) -> Recipe:
        return self.lineage[-1]

    @property
    def as_written(self) -> Recipe:
        return self.lineage[-2]


def make_variants(
    recipes: Sequence[str], vary: Sequence[str], changes: dict[str, Any], seeds: int
) -> tuple[list[Variant], list[str]]:
    """The variants, and the keys that have more than one value among them."""
    options = _options(vary, changes)
    count = len(recipes) * math.prod(map(len, options.values())) * seeds
    if not 0 < count <= MAX_RUNS:
        raise LenetError(f"That makes {count:,} runs; a sweep has 1 to {MAX_RUNS:,}.")

    variants: dict[Recipe, Variant] = {}
    for source in recipes:
        lineage = load_lineage(source)
        base = change_recipe(lineage[-1], changes | {"validation": HELD_OUT})
        for combination in itertools.product(*options.values()):
            chosen = dict(zip(options, combination, strict=True))
            label = " ".join([source, *(f"{key}={value}" for key, value in chosen.items())])
            varied = {_full_key(key): _value(text) for key, text in chosen.items()}
            if (recipe := change_recipe(base, varied)) in variants:
                raise LenetError(f"`{label}` is the same as `{variants[recipe].label}`.")
            variants[recipe] = Variant(label, (*lineage, recipe))
    compared = [_full_key(key) for key, values in options.items() if len(values) > 1]
    return list(variants.values()), compared


def _options(vary: Sequence[str], changes: dict[str, Any]) -> dict[str, list[str]]:
    """Each key's values, as the user wrote them."""
    options: dict[str, list[str]] = {}
    for text in vary:
        key, _, values = map(str.strip, text.partition("="))
        if not values:
            raise LenetError(f"--vary={text} must be KEY=V1,V2, for a recipe key.")
        if key in FIXED_KEYS:
            raise LenetError(f"`{key}` cannot vary: {FIXED_KEYS[key]}.")
        # A run has steps or epochs, so setting either undoes the other.
        rivals = {"steps", "epochs"} if key in ("steps", "epochs") else {_full_key(key)}
        if taken := rivals & {*changes, *map(_full_key, options)}:
            raise LenetError(f"--vary={text} would undo another setting of `{taken.pop()}`.")
        # A comma inside brackets, as in kernel=3,[3,5], belongs to its value.
        options[key] = [value.strip() for value in re.split(r",(?![^\[]*\])", values)]
    return options


def _full_key(key: str) -> str:
    return SHORT_KEYS.get(key, key)


def _value(text: str) -> Any:
    """As Python reads a number, such as .01, or else as TOML reads it. A word needs no quotes."""
    for number in int, float:
        with contextlib.suppress(ValueError):
            return number(text)
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text.lower()}")["value"]
    return text
