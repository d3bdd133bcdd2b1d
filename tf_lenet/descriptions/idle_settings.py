"""Settings that would do nothing, such as a momentum for Adam.

A student who changed one and saw no difference would wrongly conclude that it does not matter. But
a recipe may inherit such a setting without harm, so only those that the user set are refused.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from tf_lenet.descriptions import layers
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe import Distortions, Recipe
from tf_lenet.descriptions.recipe_files import DEFAULTS
from tf_lenet.descriptions.recipe_tables import by_dotted_key
from tf_lenet.errors import LenetError

Reasons = Iterator[tuple[str, str]]  # A dotted key, and why it does nothing.


def refuse_idle_settings(
    lineage: Sequence[Recipe], data: DataInfo, compared: Collection[str] = ()
) -> None:
    """Raises a `LenetError` if the user gave a setting that would do nothing.

    `lineage` is the recipes that extend one another, ending with the one to check. `compared` is
    the keys that a sweep varies: an idle one is refused even at its default value.
    """
    settings, defaults = by_dotted_key(lineage[-1]), by_dotted_key(DEFAULTS)
    for key, reason in _idle(lineage[-1], data):
        if key in compared or not (
            settings[key] == defaults.get(key) or _inherited(key, lineage, data)
        ):
            raise LenetError(f"`{key}` would have no effect: {reason}.")


def _inherited(key: str, lineage: Sequence[Recipe], data: DataInfo) -> bool:
    """Whether its value is the built-in recipe's, or comes from a file in which it had a use."""
    value = by_dotted_key(lineage[-1])[key]
    for ancestor in reversed(lineage[:-1]):
        if by_dotted_key(ancestor).get(key) != value:
            break
        if key not in dict(_idle(ancestor, data)):
            return True
    return by_dotted_key(lineage[0]).get(key) == value


def _idle(recipe: Recipe, data: DataInfo) -> Reasons:
    yield from _in_optimizer(recipe)
    yield from _in_start(recipe)
    yield from _in_augment(recipe, data)
    yield from _in_layers(recipe, data)
    if recipe.loss.type != "lecun1998":
        yield "loss.j", 'only loss.type = "lecun1998" uses it'


def _in_optimizer(recipe: Recipe) -> Reasons:
    kind = recipe.optimizer.type
    unused = {
        "adam": ["momentum", "adam_learning_rate", "muon_rounds"],
        "sgd": ["beta1", "beta2", "epsilon", "adam_learning_rate", "muon_rounds"],
        "muon": [],
    }
    for name in unused[kind]:
        hint = "; its momentum is called beta1" if name == "momentum" else ""
        yield f"optimizer.{name}", f'optimizer.type = "{kind}" does not use it{hint}'
    matrices = sum(isinstance(layer, layers.Conv | layers.Dense) for layer in recipe.layers)
    if kind == "muon" and matrices < 2:
        for name in "type", "learning_rate", "momentum", "weight_decay", "muon_rounds":
            yield f"optimizer.{name}", "Muon leaves the last layer to Adam, and there is no other"


def _in_start(recipe: Recipe) -> Reasons:
    used = set()
    for name, kinds in ("conv", (layers.Conv, layers.Subsample)), ("dense", (layers.Dense,)):
        if any(isinstance(layer, kinds) for layer in recipe.layers):
            used.add(getattr(recipe.start, name))
        else:
            yield f"start.{name}", f"the network has no {name} layer"
    if "truncated_normal" not in used:
        yield "start.sigma", 'only a start.conv or start.dense of "truncated_normal" uses it'
    if not any(getattr(x, "bias", isinstance(x, layers.Subsample)) for x in recipe.layers):
        yield "start.bias", "no layer has a bias"


def _in_augment(recipe: Recipe, data: DataInfo) -> Reasons:
    used, unused = ("objects", "symbols") if data.kind == "objects" else ("symbols", "objects")
    for name in Distortions.__struct_fields__:
        yield f"augment.{unused}.{name}", f"{data.name} is distorted by `augment.{used}`"
    limits = recipe.augment.for_data(data)
    if limits.whole_pixels and limits.shift % 1:
        reason = "without rotation, scale or shear, images move by whole pixels, so its fraction"
        yield f"augment.{used}.shift", f"{reason} is dropped. Give a whole number"
    if not data.is_like_mnist:
        yield "augment.european", f"it is for digits like MNIST's, and {data.name} has none"


def _in_layers(recipe: Recipe, data: DataInfo) -> Reasons:
    if not recipe.has_batch_norm:
        yield "batch_norm_groups", "the network has no batch_norm layer"
    shape = data.image_shape
    with contextlib.suppress(LenetError):  # An ancestor's layers need not fit this data.
        for layer in recipe.layers:
            if isinstance(layer, layers.Flatten | layers.Dense):
                break  # No pad can follow these.
            padded = layer.output_shape(shape)
            if isinstance(layer, layers.Pad) and (
                padded == shape or padded[:2] != layers.pair(layer.size)
            ):
                reason = f"the input is already {layers.show_shape(shape[:2])}"
                yield f"layers.{layer.name}.size", f"it is the size after padding, and {reason}"
            shape = padded
