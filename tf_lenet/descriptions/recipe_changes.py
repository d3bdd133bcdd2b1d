"""Changing a recipe: by a file that extends it, by flags, or by a sweep."""

import contextlib
import tomllib
from collections.abc import Mapping
from typing import Any, get_args

from tf_lenet.descriptions.layers import ActivationName, Layer
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_tables import (
    FREE_TEXT,
    Table,
    as_table,
    from_table,
    in_lower_case,
)
from tf_lenet.errors import LenetError
from tf_lenet.options import option

Settings = Mapping[str, Any] | list[str] | str  # By dotted key, or as KEY=VALUE.


def change_recipe(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """Applies changes by dotted key, such as {"layers.conv1.kernel": 3}."""
    if "steps" in changes and "epochs" in changes:
        raise LenetError("Give one of steps and epochs, not both.")
    table = as_table(recipe)
    for key, value in changes.items():
        table = extend(table, nested({key: value}))
    return from_table(table)


def nested(changes: Mapping[Any, Any]) -> Table:
    """As a TOML file would give them, from a caller's dict with dotted keys or NumPy's numbers."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return list(map(plain, value))
        return value.tolist() if hasattr(value, "tolist") else value

    table: Table = {}
    for key, value in plain(changes).items():
        for part in reversed(full_key(key).split(".")):
            value = {part: value}
        table = _merge(table, value)
    return table


def full_key(key: str) -> str:
    return "optimizer.learning_rate" if key == "learning_rate" else key  # As the flag has it.


def parse_value(text: str) -> Any:
    """As Python reads a number, such as .01, or else as TOML reads it. A word needs no quotes."""
    for number in int, float:
        with contextlib.suppress(ValueError):
            return number(text)
    for spelling in text, text.lower():  # The second is for True.
        with contextlib.suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {spelling}")["value"]
    return text


def flag_changes(settings: Settings | None = None, **flags: float | None) -> Table:
    """`--set`, and the settings that have flags of their own; None leaves one as it is."""
    pairs: list[tuple[str, Any]] = [
        (key, value) for key, value in flags.items() if value is not None
    ]
    if isinstance(settings, Mapping):
        pairs += [(str(key), value) for key, value in settings.items()]
    else:
        for text in [settings] if isinstance(settings, str) else settings or []:
            key, _, value = map(str.strip, str(text).partition("="))
            if not (key and value):
                raise LenetError(f"{option('set', text)} must be KEY=VALUE, for a recipe key.")
            pairs.append((key, value if key in FREE_TEXT else parse_value(value)))
    changes: Table = {}
    for key, value in pairs:
        if full_key(key) in changes:
            raise LenetError(f"`{full_key(key)}` is set twice.")
        changes[full_key(key)] = value
    return changes


def extend(parent: Table, changes: Table) -> Table:
    """`parent` with the settings of a file, or of one flag, laid over it."""
    parent, changes = dict(parent), in_lower_case(changes)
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
        table["layers"] = _with_activation(as_table(from_table(table))["layers"], activation)
    for name, edit in edits.items():
        table["layers"] = _edit_layer(table["layers"], name, edit)
    return table


def _with_activation(layers: list[Table], activation: Any) -> list[Table]:
    """The top-level `activation` key replaces the activations that the layers have."""
    if activation not in (names := get_args(ActivationName)):
        raise LenetError(f"Invalid value {activation!r} - at `activation`. Use {', '.join(names)}.")
    if activation != "none" and all(layer["activation"] == "none" for layer in layers):
        raise LenetError(
            "`activation` would do nothing: it replaces the layers' activations, and these have"
            " none. Set it layer by layer, as in layers.NAME.activation."
        )
    return [
        layer if layer["activation"] == "none" else {**layer, "activation": activation}
        for layer in layers
    ]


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
        # A layer that changes its type keeps only the settings that the new type has too.
        kept = {"name", *_fields_of(edit["type"])}
        old = {key: value for key, value in old.items() if key in kept}
    return [*others[:place], old | edit, *others[place:]]


def _fields_of(layer_type: Any) -> set[str]:
    kinds = [kind for kind in get_args(Layer) if kind.__struct_config__.tag == layer_type]
    return {field for kind in kinds for field in kind.__struct_fields__}
