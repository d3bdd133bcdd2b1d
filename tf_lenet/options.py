"""Spells an option in a message as its reader would type it: --copy=2, or copy=2 in Python."""

import contextlib
import contextvars
import json
import shlex
from collections.abc import Iterator

_in_shell = contextvars.ContextVar("in_shell", default=False)


@contextlib.contextmanager
def spelled_for_shell(in_shell: bool = True) -> Iterator[None]:
    token = _in_shell.set(in_shell)
    try:
        yield
    finally:
        _in_shell.reset(token)


def is_spelled_for_shell() -> bool:
    return _in_shell.get()


def option(name: str, value: str | int | None = None) -> str:
    """An option by its name alone, or with a value. The value of a switch is True."""
    if _in_shell.get():
        return (
            f"--{name}" if value is None or value is True else f"--{name}={shlex.quote(str(value))}"
        )
    if value is None:
        return f"`{name}`"
    return f"{name}={json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"


def command(name: str, **values: str | int) -> str:
    """A whole command: `train --resume`, or `tf_lenet.train(resume=True)`."""
    options = [option(key, value) for key, value in values.items()]
    return (
        " ".join([name, *options]) if _in_shell.get() else f"tf_lenet.{name}({', '.join(options)})"
    )


def how_to_install(extra: str) -> str:
    """It may have come from a clone, a wheel or a git URL."""
    return f"install tf-lenet again with its `{extra}` extra (in a clone: pip install '.[{extra}]')"
