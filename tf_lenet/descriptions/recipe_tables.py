"""A recipe to and from plain dicts, as TOML has them, with each mistake in them named."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError

Table = dict[str, Any]

# Every other text in a recipe is one of a few lower-case words.
FREE_TEXT = ("name", "description", "dataset", "after")


def as_table(recipe: Recipe) -> Table:
    def without_nulls(table: Table) -> Table:  # TOML has no null.
        return {key: value for key, value in table.items() if value is not None}

    return json.loads(msgspec.json.encode(recipe), object_hook=without_nulls)


def by_dotted_key(recipe: Recipe) -> Table:
    """Every setting, under a key such as "optimizer.momentum" or "layers.conv1.kernel"."""

    def walk(prefix: str, table: Table) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from walk(f"{prefix}{key}.", value)
            else:
                yield prefix + key, value

    table = as_table(recipe)
    return dict(walk("", table | {"layers": {layer["name"]: layer for layer in table["layers"]}}))


def in_lower_case(value: Any, key: str = "") -> Any:
    """A copy in which "Adam", "ReLU" and "SAME", as papers and libraries spell them, are valid."""
    if isinstance(value, dict):
        return {key: in_lower_case(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [in_lower_case(item, key) for item in value]
    return value.lower() if isinstance(value, str) and key not in FREE_TEXT else value


def from_table(table: Table) -> Recipe:
    try:
        return msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise LenetError(_explain(str(error), table)) from None


def _explain(message: str, table: Table) -> str:
    """Puts msgspec's message in a recipe's terms, such as `layers.conv1` for `$.layers[0]`."""

    def by_name(match: re.Match[str]) -> str:
        layer = table["layers"][int(match[1])]
        named = isinstance(layer, dict) and "name" in layer
        return f"layers.{layer['name']}" if named else match[0]

    place = re.search(r"at `\$(.*)`$", message)
    words = _valid_words(re.findall(r"\.(\w+)", place[1])) if place else []
    advice = (
        f"Use {', '.join(words)}"
        if words
        else "The command `tf-lenet recipes blog` shows every key"
    )
    message = re.sub(r"layers\[(\d+)\]", by_name, message).replace("`$.", "`")
    message = message.replace("Object contains unknown field", "Unknown key")
    message = message.replace("Object missing required field", "Missing key")
    message = message.replace("Invalid enum value", "Invalid value")
    return f"{message}. {advice}."


def _valid_words(keys: list[str]) -> list[str]:
    """What the setting at this path may be, if it is one of a few words."""
    types: list[Any] = [inspect.type_info(Recipe)]
    for key in keys:
        # Past `layers`, the path leads into the items of a tuple, which may be of any layer type.
        items = [getattr(kind, "item_type", kind) for kind in types]
        tables = [kind for item in items for kind in getattr(item, "types", [item])]
        if tags := [str(kind.tag) for kind in tables if getattr(kind, "tag_field", None) == key]:
            return tags
        types = [f.type for kind in tables for f in getattr(kind, "fields", []) if f.name == key]
    literals = [kind for kind in types if isinstance(kind, inspect.LiteralType)]
    return list(dict.fromkeys(str(word) for kind in literals for word in kind.values))
