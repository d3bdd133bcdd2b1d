"""Python values as source text, laid out as ruff and black would leave them."""

from typing import Any, NamedTuple

import numpy as np

WIDTH = 88  # The formatters' default. What is laid out for it is also right for a greater width.
INDENT = "    "


class Code(NamedTuple):
    """Our own text, such as a function's name, which goes into the source as it is."""

    text: str


class Call(NamedTuple):
    function: str
    arguments: list[tuple[str, Any]]  # Each value, after what precedes it: "", "name=" or "**".


def quoted(text: str) -> str:
    """A string literal on one line. Whatever `text` holds, it cannot end that or a comment."""
    quote = "'" if text.count('"') > text.count("'") else '"'
    # repr escapes a backslash, a line break, and all else that cannot be seen.
    return quote + "".join(f"\\{c}" if c == quote else repr(c)[1:-1] for c in text) + quote


def lines(value: Any, depth: int = 0, before: str = "", after: str = "") -> list[str]:
    """One line if that fits, and otherwise a line for each item."""
    margin = INDENT * depth
    line = f"{margin}{before}{literal(value)}{after}"
    # Bytes are counted, since some characters are two columns wide.
    if len(line.encode()) <= WIDTH or not (parts := _parts(value)):
        return [line]
    opening, items, closing = parts
    inner = [line for prefix, item in items for line in lines(item, depth + 1, prefix, ",")]
    return [f"{margin}{before}{opening}", *inner, f"{margin}{closing}{after}"]


def literal(value: Any) -> str:
    if parts := _parts(value):
        opening, items, closing = parts
        comma = "," if opening == "(" and len(items) == 1 else ""
        return f"{opening}{', '.join(p + literal(item) for p, item in items)}{comma}{closing}"
    if isinstance(value, Code):
        return value.text
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, float):
        # The network computes in float32, so further digits would say nothing.
        return repr(float(str(np.float32(value)))).replace("e+", "e")
    return repr(value)


def _parts(value: Any) -> tuple[str, list[tuple[str, Any]], str] | None:
    """The brackets and the items of a value that has them."""
    if isinstance(value, Call):
        return f"{value.function}(", value.arguments, ")"
    if type(value) in (list, tuple):
        opening, closing = "[]" if isinstance(value, list) else "()"
        return opening, [("", item) for item in value], closing
    return None
