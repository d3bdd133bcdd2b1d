"""Recipes as TOML files: reading one, following `extends`, and printing one."""

import json
import os
import textwrap
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import extend, nested
from tf_lenet.descriptions.recipe_tables import Table, as_table, by_dotted_key, from_table
from tf_lenet.errors import LenetError

RecipeSource = str | os.PathLike[str] | dict[str, Any] | Recipe

BUILT_IN = Path(__file__).parents[1] / "recipes"
MAX_FILE_BYTES = 1_000_000
DEFAULTS = Recipe(name="defaults", steps=1, layers=())


class RecipeFile(NamedTuple):
    path: Path
    recipe: Recipe


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(source: RecipeSource) -> Recipe:
    """`source` is a built-in recipe's name, a TOML file's path, or a dict of such a file's keys."""
    if isinstance(source, dict):
        return load_lineage(source)[-1]
    return source if isinstance(source, Recipe) else _load(str(source))[-1].recipe


def recipe_paths(source: RecipeSource) -> list[Path]:
    """The recipe's file, and those that it extends."""
    if isinstance(source, dict):
        source = source.get("extends", "blog")
    return [] if isinstance(source, Recipe) else [file.path for file in _load(str(source))]


def only_changes(table: dict[str, Any]) -> bool:
    """Whether a dict names no network, and so changes the recipe that would be used without it."""
    return "extends" not in table and not isinstance(table.get("layers"), list | tuple)


def load_lineage(source: RecipeSource) -> list[Recipe]:
    """The built-in recipe that `source` comes from, then the user's files, with `source` last."""
    if isinstance(source, Recipe):
        return [_closest_built_in(source), source]
    if isinstance(source, dict):
        return _lineage_of_dict(source)
    files = _load(str(source))
    built_in = [file.recipe for file in files if file.path.parent == BUILT_IN]
    own = [file.recipe for file in files[len(built_in) :]]
    return [built_in[-1] if built_in else _closest_built_in(own[0]), *own]


def recipe_as_toml(recipe: Recipe) -> str:
    """Every setting, so that a copy stands alone. The copy takes its name from its file."""
    table = as_table(recipe)
    del table["name"]
    return msgspec.toml.encode(table).decode()


def _lineage_of_dict(source: dict[str, Any]) -> list[Recipe]:
    table = nested(source)
    parent = table.pop("extends", "blog" if only_changes(source) else None)
    if parent is None:
        return load_lineage(from_table(extend({}, {"name": "own", **table})))
    lineage = load_lineage(str(parent))
    # Plots and tables tell runs apart by this name.
    changes = [f"{key}={value}" for key, value in source.items() if key != "extends"]
    name = textwrap.shorten(" ".join([lineage[-1].name, *changes]), 60, placeholder=" ...")
    table = {"name": name, "description": "", **table}
    return [*lineage, from_table(extend(as_table(lineage[-1]), table))]


def _closest_built_in(recipe: Recipe) -> Recipe:
    """The built-in recipe, or the bare defaults, with the fewest settings unlike `recipe`.

    A file from `recipe_as_toml` has no `extends`, so this is how we tell what it was copied from.
    """
    settings = by_dotted_key(recipe)

    def distance(other: Recipe) -> tuple[int, int]:
        theirs = by_dotted_key(other)
        differing = [key for key in settings | theirs if settings.get(key) != theirs.get(key)]
        in_layers = sum(key.startswith("layers.") for key in differing)
        # Several recipes have the same layers, so those only break ties.
        return len(differing) - in_layers, in_layers

    return min([DEFAULTS, *map(load_recipe, built_in_names())], key=distance)


def _load(source: str, folder: Path = Path(), children: tuple[Path, ...] = ()) -> list[RecipeFile]:
    """The files that `source` extends, from the first ancestor on, and then its own."""
    path = (
        BUILT_IN / f"{source}.toml"
        if source in built_in_names()
        else folder / Path(source).expanduser()
    )
    if not path.is_file():
        raise LenetError(
            f"There is no recipe {source}. Give a TOML file, or one of:"
            f" {', '.join(built_in_names())}."
        )
    if path.resolve() in children:
        raise LenetError(f"`extends` goes round in a circle at {source}.")
    try:
        table = {"name": path.stem, "description": "", **_read(path)}
        ancestors = []
        if "extends" in table:
            ancestors = _load(str(table.pop("extends")), path.parent, (*children, path.resolve()))
        parent = as_table(ancestors[-1].recipe) if ancestors else {}
        return [*ancestors, RecipeFile(path, from_table(extend(parent, table)))]
    except LenetError as error:
        raise LenetError(f"{source}: {error}") from None


def _read(path: Path) -> Table:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LenetError(f"This is not a recipe: it is larger than {MAX_FILE_BYTES:,} bytes.")
    data = path.read_bytes()
    try:
        # Notepad may write a byte-order mark or UTF-16.
        return tomllib.loads(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError:
        raise LenetError("This is not Unicode text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise LenetError(f"This is not valid TOML: {error}.") from None
