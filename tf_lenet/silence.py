"""Quiets libraries that print whatever their log level."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops all that is written to stdout and stderr meanwhile, by C++ code too."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}

    def point_at(targets: dict[int, int]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for descriptor, target in targets.items():
            os.dup2(target, descriptor)

    with open(os.devnull, "w") as nowhere:
        point_at(dict.fromkeys(saved, nowhere.fileno()))
        try:
            yield
        finally:
            point_at(saved)
            for copy in saved.values():
                os.close(copy)
