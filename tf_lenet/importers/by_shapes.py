"""Matches a checkpoint's variables to a recipe's weights by shape, where no graph says more."""

import collections
import re

import numpy as np

from tf_lenet.arrays import Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Shape
from tf_lenet.descriptions.recipe_files import built_in_names, load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.options import option


def match_weights(architecture: Architecture, variables: Arrays, copy: int | None) -> Arrays:
    found, copies = _by_shape(variables), _copies(architecture, variables)
    if not copies:
        fitting = fitting_recipes(variables, architecture.input_shape, architecture.classes)
        raise LenetError(f"its variables do not have the recipe's shapes. {fitting}")
    if not 1 <= (int(copies == 1) if copy is None else copy) <= copies:
        raise LenetError(
            f"it holds {copies} such network(s). Choose {option('copy', 1)} to {copies}"
        )
    weights: Arrays = {}
    for shape, names in found.items():
        # Weights of one shape are told apart only by the order in which they were numbered.
        if len({re.sub(r"_?\d+", "", name) for name in names}) > 1:
            raise LenetError(f"{', '.join(names)} have one shape, and their order cannot be told")
        own = [weight.name for weight in architecture.weights if weight.shape == shape]
        chosen = names[((copy or 1) - 1) * len(own) :]
        weights |= {w: variables[n].astype(np.float32) for w, n in zip(own, chosen, strict=False)}
    return weights


def fitting_recipes(variables: Arrays, input_shape: Shape, classes: int) -> str:
    names = []
    for name in built_in_names():
        try:
            architecture = load_recipe(name).architecture(input_shape, classes)
        except LenetError:
            continue
        if _copies(architecture, variables):
            names.append(name)
    if not names:
        return "No built-in recipe has its shapes; describe it in a TOML file"
    return f"These recipes have its shapes: {', '.join(names)}"


def _copies(architecture: Architecture, variables: Arrays) -> int:
    """How many whole sets of the architecture's weights there are; 0 if any shape is left over."""
    found = {shape: len(names) for shape, names in _by_shape(variables).items()}
    needed = collections.Counter(weight.shape for weight in architecture.weights)
    copies = sum(found.values()) // needed.total()
    return copies if found == {shape: count * copies for shape, count in needed.items()} else 0


def _by_shape(variables: Arrays) -> dict[Shape, list[str]]:
    """The names of the weights, in numerical order, without counters and optimiser slots."""
    found: dict[Shape, list[str]] = {}
    for name in sorted(variables, key=lambda name: [int(n) for n in re.findall(r"\d+", name)]):
        # A counter is a scalar. A slot is named after its weight, as in Variable/Adam.
        if variables[name].ndim and name.rpartition("/")[0] not in variables:
            found.setdefault(variables[name].shape, []).append(name)
    return found
