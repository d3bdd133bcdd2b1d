"""Columns of text, for a terminal or a notebook."""

import unicodedata
from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are aligned left, and the others right."""
    lines = [[printable(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, index: int) -> str:
        spaces = " " * (widths[index] - _width(cell))
        return cell + spaces if index < left else spaces + cell

    return "\n".join("  ".join(map(padded, line, range(len(line)))).rstrip() for line in lines)


def printable(text: str) -> str:
    """Other people's names may hold a terminal's control codes."""
    return "".join(letter for letter in text if unicodedata.category(letter) != "Cc")


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) == "Mn" for letter in text)
