"""Recipes as TOML: reading one, following `extends`, changing settings, and printing one."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec

from tf_lenet.descriptions.layers import Layer
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError

Table = dict[str, Any]
RecipeSource = str | os.PathLike[str] | Recipe

BUILT_IN = Path(__file__).parents[1] / "recipes"
MAX_FILE_BYTES = 1_000_000


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(source: RecipeSource) -> Recipe:
    """`source` is a built-in recipe's name or a TOML file's path."""
    return source if isinstance(source, Recipe) else _load(str(source), Path(), ())


def change_recipe(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """Applies changes by dotted key, such as {"layers.conv1.kernel": 3}."""
    if "steps" in changes and "epochs" in changes:
        raise LenetError("Give one of steps and epochs, not both.")
    table = _as_table(recipe)
    for key, value in changes.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _extend(table, value)
    return _check(table)


def flag_changes(
    steps: int | None, epochs: int | None, batch_size: int | None, learning_rate: float | None
) -> Table:
    """The settings that have flags of their own, as changes; None leaves one as it is."""
    flags = {"steps": steps, "epochs": epochs, "batch_size": batch_size}
    changes = {**flags, "optimizer.learning_rate": learning_rate}
    return {key: value for key, value in changes.items() if value is not None}


def recipe_as_toml(recipe: Recipe) -> str:
    """Every setting, so that a copy stands alone. The copy takes its name from its file."""
    table = _as_table(recipe)
    del table["name"]
    return msgspec.toml.encode(table).decode()


def _load(source: str, folder: Path, children: tuple[Path, ...]) -> Recipe:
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
        parent = {}
        if "extends" in table:
            chain = (*children, path.resolve())
            parent = _as_table(_load(str(table.pop("extends")), path.parent, chain))
        return _check(_extend(parent, table))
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


def _as_table(recipe: Recipe) -> Table:
    def without_nulls(table: Table) -> Table:  # TOML has no null.
        return {key: value for key, value in table.items() if value is not None}

    return json.loads(msgspec.json.encode(recipe), object_hook=without_nulls)


def _extend(parent: Table, changes: Table) -> Table:
    parent, changes = dict(parent), dict(changes)
    if "steps" in changes or "epochs" in changes:
        parent.pop("steps", None)
        parent.pop("epochs", None)
    edits = changes.pop("layers") if isinstance(changes.get("layers"), dict) else {}
    activation = changes.pop("activation", None)
    table = _merge(parent, changes)
    if edits and "layers" not in table:  # With nothing to edit, the tables are the layers.
        table["layers"] = [_merge({"name": name}, layer) for name, layer in edits.items()]
        edits = {}
    if activation is not None:
        table["layers"] = [
            layer if layer["activation"] == "none" else {**layer, "activation": activation}
            for layer in _as_table(_check(table))["layers"]
        ]
    for name, edit in edits.items():
        table["layers"] = _edit_layer(table["layers"], name, edit)
    return table


def _merge(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merge(old.get(key), value) for key, value in new.items()}
    return new


def _edit_layer(layers: list[Table], name: str, edit: Any) -> list[Table]:
    """Changes, moves, adds or removes the layer that a `[layers.NAME]` table names."""
    if not isinstance(edit, dict):
        raise LenetError(f"`layers.{name}` must be a table of that layer's settings.")
    edit = dict(edit)
    after, remove = edit.pop("after", None), edit.pop("remove", False)
    if not isinstance(remove, bool):
        raise LenetError(f"`layers.{name}.remove` must be true or false.")
    names = [layer["name"] for layer in layers]
    if name not in names and (remove or not after):
        raise LenetError(
            f"There is no layer {name} among {', '.join(names)}."
            ' To add it, say where: after = "LAYER", or after = "input".'
        )
    place = names.index(name) if name in names else len(names)
    old = layers[place] if name in names else {"name": name}
    others = [layer for layer in layers if layer is not old]
    if remove:
        return others
    if after is not None:
        anchors = ["input", *(layer["name"] for layer in others)]
        if after not in anchors:
            raise LenetError(f"`layers.{name}.after` must be one of {', '.join(anchors)}.")
        place = anchors.index(after)
    if edit.get("type", old.get("type")) != old.get("type"):
        kept = {"name", *_fields_of(edit["type"])}
        old = {key: value for key, value in old.items() if key in kept}
    return [*others[:place], old | edit, *others[place:]]


def _fields_of(layer_type: Any) -> set[str]:
    kinds = [kind for kind in get_args(Layer) if kind.__struct_config__.tag == layer_type]
    return {field for kind in kinds for field in kind.__struct_fields__}


def _check(table: Table) -> Recipe:
    try:
        return msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:

        def by_name(match: re.Match[str]) -> str:
            layer = table["layers"][int(match[1])]
            named = isinstance(layer, dict) and "name" in layer
            return f"layers.{layer['name']}" if named else match[0]

        message = re.sub(r"layers\[(\d+)\]", by_name, str(error)).replace("`$.", "`")
        message = message.replace("Object contains unknown field", "Unknown key")
        message = message.replace("Object missing required field", "Missing key")
        message = message.replace("Invalid enum value", "Invalid value")
        raise LenetError(f"{message}. `tf-lenet recipes blog` shows every key.") from None
