"""Where `train` and `sweep` speak by default."""

import sys
from collections.abc import Callable
from typing import TextIO

Report = Callable[[str], None]


def in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


def progress_stream() -> TextIO:
    """A notebook paints stderr red."""
    return sys.stdout if in_notebook() else sys.stderr


def print_progress(line: str) -> None:
    print(line, file=progress_stream())
