"""How many towers a batch is split into; towers.py says what they are."""

import math

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.devices import Device
from tf_lenet.errors import LenetError
from tf_lenet.runtime import cores

MAX_TOWERS, MAX_AT_ONCE = 32, 8
MIN_TOWER_EXAMPLES = 4
CACHED_TOWER_EXAMPLES = 64  # A larger tower outgrows the cache; a core then runs several in turn.
# But each tower adds a full set of gradients to be summed, so its activations must outweigh those.
ACTIVATIONS_TO_A_PARAMETER = 4


def choose_towers(
    recipe: Recipe, network: Architecture, device: Device, requested: int | None = None
) -> int:
    if recipe.has_batch_norm:  # Any other split would be another model.
        if requested not in (None, groups := recipe.batch_norm_groups):
            raise LenetError(f"With batch norm, the towers are the recipe's {groups} groups.")
        return groups
    if requested is not None:
        most = min(MAX_TOWERS, recipe.batch_size)
        if not 1 <= requested <= most:
            raise LenetError(f"towers must be between 1 and {most}, not {requested}.")
        return requested
    if device == "gpu":
        return 1
    at_once = max(1, min(cores(), MAX_AT_ONCE, recipe.batch_size // MIN_TOWER_EXAMPLES))
    worth_a_tower = ACTIVATIONS_TO_A_PARAMETER * network.parameters / network.activations
    turns = math.ceil(recipe.batch_size / at_once / max(CACHED_TOWER_EXAMPLES, worth_a_tower))
    return at_once * min(turns, MAX_TOWERS // at_once)
