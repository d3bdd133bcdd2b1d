"""A command's result on stdout: as text, or with --json as JSON."""

import json
import sys
from collections.abc import Callable
from typing import Any

from absl.flags import FlagValues


def print_result(flags: FlagValues, result: Any, as_text: Callable[[Any], str]) -> None:
    print(as_json(result) if flags.json else as_text(result))


def print_to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


def as_json(result: Any) -> str:
    # NaN and Infinity are not JSON, so they become null.
    return json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None))
