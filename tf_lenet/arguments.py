"""Holds the arguments of the public functions to their type annotations."""

import functools
import inspect
import reprlib
import types
import typing
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from tf_lenet.errors import LenetError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# By the name of the annotation's type, how a message speaks of it.
SPOKEN = {
    "int": "a whole number", "float": "a number", "bool": "True or False", "str": "a string",
    "PathLike": "a path", "Callable": "a function", "tuple": "a tuple", "list": "a list",
    "dict": "a dict", "Mapping": "a dict",
    "KerasModel": "a Keras model", "NoneType": "None",
}  # fmt: skip


def checked_arguments(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Turns a wrong type into a `LenetError` at once, rather than some other exception later."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if unknown := keywords.keys() - signature.parameters.keys():
            known = ", ".join(signature.parameters)
            raise LenetError(
                f"{function.__name__} has no argument {min(unknown)}. It takes {known}."
            )
        given = signature.bind(*arguments, **keywords)
        for name, value in given.arguments.items():
            if name != "self":
                annotation = signature.parameters[name].annotation
                given.arguments[name] = _checked(name, value, annotation)
        return function(*given.args, **given.kwargs)

    return call


def _checked(name: str, value: Any, annotation: Any) -> Any:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    options = typing.get_args(annotation) if is_union else [annotation]
    kinds = [typing.get_origin(option) or option for option in options]
    # A loop over a NumPy array gives numbers that a recipe or a record could not hold.
    if hasattr(value, "tolist") and (list not in kinds or not value.ndim):
        value = value.tolist()
    if tuple[int, ...] in options and isinstance(value, tuple | list):
        return tuple(_checked(f"Each of {name}", size, int) for size in value)
    if isinstance(value, bool):  # To Python it is a whole number too.
        fits = bool in kinds
    else:
        fits = isinstance(value, tuple(kinds)) or (
            isinstance(value, int) and bool({float, bool} & set(kinds))
        )
    if isinstance(value, str) and not value:  # As a path, it would mean the current folder.
        raise LenetError(f"{name} is empty.")
    if not fits:
        wanted = " or ".join(SPOKEN[kind.__name__] for kind in kinds if kind.__name__ in SPOKEN)
        raise LenetError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")
    return value
