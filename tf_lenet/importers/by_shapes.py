"""Matches a checkpoint's variables to a recipe's weights by shape, where no graph says more."""

import contextlib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import (
    NORM_PARTS,
    BatchNorm,
    Conv,
    Dense,
    Pad,
    Rescale,
    Shape,
    Weight,
    show_shape,
)
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_files import built_in_names, load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.importers.builder import image_shape_for
from tf_lenet.importers.imported import Imported
from tf_lenet.options import option

MAX_SIDE = 512
PADDED = (32, 32)  # The 1998 paper's input.
# What scripts call the parts of a layer, as in conv2d/kernel, W_fc1, bc1 or bn/moving_mean.
PART = re.compile(
    r"(?<![a-z])(?:(?P<kernel>kernel|weights?|w)|(?P<bias>bias|biases|b)"
    r"|(?P<scale>gamma|scale)|(?P<shift>beta|offset|shift)"
    r"|(?:moving_|pop_)?(?:(?P<mean>mean)|(?P<variance>variance|var)))(?=[^a-z]|[cdf]\d|$)",
    re.IGNORECASE,
)
# Keras's optimisers keep their slots apart from the weights.
KERAS_SLOT = re.compile(r"^training(_\d+)?/[A-Z]|(^|/)optimizer/(?!_trainable_variables)")


class Stored(NamedTuple):
    """A variable that may be a weight, and what its name says of it."""

    name: str
    values: Array
    series: str  # Its name without numbers. Only within one series do numbers give an order.
    layer: str  # Its name without the part, which is the same for a kernel and its bias.
    part: str | None
    slot_moved: bool


Copy = list[Stored]  # As many variables of each shape as the network has weights.


def read_by_shapes(
    variables: Arrays,
    recipe: Recipe | None,
    image_shape: Shape,
    copy: int | None,
    keep_preparation: bool,
    any_size: bool = True,
) -> Imported:
    """The recipe's network at whatever size fits the variables, `image_shape` if that does."""
    stored = _possible_weights(variables)
    if recipe is None:
        raise LenetError(
            "it has neither a .meta graph nor a run record of its own, and shapes prove nothing"
            f" about activations or pooling. Give {option('recipe')}."
            f" {_fitting_recipes(stored, image_shape)}"
        )
    networks = _networks(recipe, stored, image_shape)
    if not networks:
        raise _misfit(stored, image_shape)
    # Nearly any recipe fits at some size. But scripts give a data set as it is, or padded to 32.
    size = networks[0].input_shape
    if not any_size and size[:2] not in (image_shape[:2], PADDED):
        raise LenetError(
            f"with this recipe its variables fit {show_shape(size)} images, and the data set's are"
            f" {show_shape(image_shape)}. Give its {option('dataset')}, or"
            f" {option('dataset', 'none')}, or another recipe."
            f" {_fitting_recipes(stored, image_shape)}"
        )
    network = networks[0] if keep_preparation else without_preparation(networks[0])
    matched = _match(network, stored, copy)
    _check_batch_norms(network, matched)

    origins = {name: variable.name for name, variable in matched.items()}
    for shaped in network.shaped_layers:
        # Only a scope, as in conv2d/kernel, gives a layer a name of its own.
        if shaped.weights and (scope := matched[shaped.weights[0].name].layer).endswith("/"):
            origins[shaped.layer.name] = scope.rstrip("/")
    return Imported(network, _values(matched), None, origins, notes=_size_note(networks))


def match_weights(architecture: Architecture, variables: Arrays, copy: int | None) -> Arrays:
    return _values(_match(architecture, _possible_weights(variables), copy))


def without_preparation(network: Architecture) -> Architecture:
    """Without a recipe's own padding and scaling, where those were done outside the graph."""
    first = next(s for s in network.shaped_layers if not isinstance(s.layer, Pad | Rescale))
    return Architecture(network.shaped_layers[network.shaped_layers.index(first) :])


def _values(matched: dict[str, Stored]) -> Arrays:
    return {name: variable.values.astype(np.float32) for name, variable in matched.items()}


# Which variables are weights.


def _possible_weights(variables: Arrays) -> list[Stored]:
    """In the order of their numbers, without counters and optimiser slots."""
    # The keys of a TensorFlow 2 checkpoint are made to look like the names of TensorFlow 1.
    noise = r"/\.ATTRIBUTES/VARIABLE_VALUE$|/\.OPTIMIZER_SLOT/.*?(?=/[^/]+/\.ATTR)|_with_weights"
    keys = {re.sub(noise, "", key): key for key in variables}
    arrays = {name: variables[key] for name, key in keys.items()}
    arrays = {name: a for name, a in arrays.items() if a.ndim and a.size and a.dtype.kind == "f"}

    slots, moved = set(), set()
    for name, values in arrays.items():
        # A slot is named after its weight, as in Variable/Adam or train/Variable/Adam.
        path = name.split("/")[:-1]
        owners = ("/".join(path[start:]) for start in range(len(path)))
        if owner := next((o for o in owners if o in arrays), None):
            slots.add(name)
            # A slot starts as a constant or, if it is a moving average, as its weight.
            if np.ptp(values) and not np.array_equal(values, arrays[owner]):
                moved.add(owner)

    names = [name for name in arrays if name not in slots and not KERAS_SLOT.search(name)]
    return [
        Stored(
            keys[name],
            arrays[name],
            series=re.sub(r"_?\d+", "", name),
            layer=PART.sub("", name),
            part=[None, *(found.lastgroup for found in PART.finditer(name))][-1],
            slot_moved=name in moved,
        )
        for name in sorted(names, key=lambda name: _place(name, arrays))
    ]


def _place(name: str, names: Arrays) -> tuple[list[int], list[int]]:
    """TensorFlow adds _1 to a name that is taken, so fc2 comes before fc1_1, but after fc_1."""
    parts, repeats = name.split("/"), []
    for index, part in enumerate(parts):
        stem, _, number = part.rpartition("_")
        taken = (
            number.isdecimal() and "/".join([*parts[:index], stem, *parts[index + 1 :]]) in names
        )
        repeats.append(int(number) if taken else 0)
    return repeats, [int(number) for number in re.findall(r"\d+", name)]


# Which size of the recipe they fit.


def _networks(recipe: Recipe, stored: list[Stored], preferred: Shape) -> list[Architecture]:
    """The recipe at each size that fits, the likeliest first."""
    shapes = _shapes(stored)
    rows = {shape[0] for shape in shapes if len(shape) == 2}
    channels = sorted({shape[2] for shape in shapes if len(shape) == 4} | {preferred[2], 1, 3})
    # Pooling rounds, so several sides give the same maps. People choose one that halves evenly.
    sides = sorted(range(1, MAX_SIDE + 1), key=lambda side: -(side & -side))
    inputs = [preferred, *((side, side, depth) for side in sides for depth in channels)]
    if not any(isinstance(layer, Conv) for layer in recipe.layers):
        inputs += map(image_shape_for, rows)

    networks = []
    for shape in dict.fromkeys(inputs):
        if _reaches(recipe, shape, rows):
            for classes in sorted({10, *(shape[-1] for shape in shapes)}):
                with contextlib.suppress(LenetError):
                    networks.append(Architecture.build(recipe.layers, shape, classes))
    return [n for n in networks if _needed(n) <= shapes and _likeliest_copies(n, stored)]


def _reaches(recipe: Recipe, shape: Shape, rows: set[int]) -> bool:
    """Whether such images give the first dense layer as many inputs as some matrix has rows."""
    try:
        for layer in recipe.layers:
            if isinstance(layer, Dense):
                return shape[0] in rows
            shape = layer.output_shape(shape)
    except LenetError:
        return False
    return True


def _size_note(networks: list[Architecture]) -> tuple[str, ...]:
    taken, *_ = shapes = [without_preparation(network).input_shape for network in networks]
    if min(shapes) == max(shapes):
        return ()
    return (
        f"Its variables fit inputs from {show_shape(min(shapes))} to {show_shape(max(shapes))};"
        f" taking {show_shape(taken)}.",
    )


def _fitting_recipes(stored: list[Stored], preferred: Shape) -> str:
    as_they_are, resized = [], []
    for name in built_in_names():
        if networks := _networks(load_recipe(name), stored, preferred):
            if (shape := networks[0].input_shape) == preferred:
                as_they_are.append(name)
            else:
                resized.append(f"{name} (at {show_shape(shape)})")
    if not as_they_are + resized:
        return "No built-in recipe has its shapes; describe it in a TOML file"
    return f"These recipes have its shapes: {', '.join(as_they_are + resized)}"


def _misfit(stored: list[Stored], preferred: Shape) -> LenetError:
    kernels = [show_shape(shape) for shape in _shapes(stored) if len(shape) > 1]
    return LenetError(
        f"its variables do not make up the recipe's network, for {show_shape(preferred)} images or"
        f" any square ones (its kernels are {', '.join(kernels) or 'missing'})."
        f" {_fitting_recipes(stored, preferred)}"
    )


# Which of them make up one network, and the trained one.


def _match(network: Architecture, stored: list[Stored], copy: int | None) -> dict[str, Stored]:
    likeliest = _likeliest_copies(network, stored)
    if not likeliest:
        raise _misfit(stored, network.input_shape)
    copies = _whole_copies(network, stored) or likeliest
    if copy is not None:
        if not 1 <= copy <= len(copies):
            raise LenetError(
                f"it holds {len(copies)} such network(s), so {option('copy', copy)} names none"
            )
        return _assign(network, copies[copy - 1])
    first, *others = (_assign(network, chosen) for chosen in likeliest)
    if any(not np.array_equal(first[w].values, o[w].values) for o in others for w in first):
        choices = (f"{option('copy', n)} has {c[0].name}" for n, c in enumerate(copies, 1))
        raise LenetError(
            f"it holds {len(copies)} such networks, and it cannot be told which was trained."
            f" Choose one: {'; '.join(choices)}"
        )
    return first


def _likeliest_copies(network: Architecture, stored: list[Stored]) -> list[Copy]:
    """The whole copies that show signs of training or, if none does, all of them."""
    copies = _whole_copies(network, stored)
    # An optimiser's slot that has moved is the surest sign. Failing that, a layer is untrained if
    # its bias is still a constant.
    vectors = [v for v in stored if v.values.ndim == 1]
    unmoved = {v.layer for v in vectors} - {v.layer for v in vectors if np.ptp(v.values)}
    for layers in {v.layer for v in stored if v.slot_moved}, {v.layer for v in stored} - unmoved:
        trained = _whole_copies(network, [v for v in stored if v.layer in layers]) or [
            copy for copy in copies if any(v.layer in layers for v in copy if v.values.ndim == 1)
        ]
        if trained:
            return trained
    return copies


def _whole_copies(network: Architecture, stored: list[Stored]) -> list[Copy]:
    needed, found = _needed(network), _shapes(stored)
    # A variable of another shape may be a layer that the recipe lacks.
    if found.keys() != needed.keys():
        return []
    count = found.total() // needed.total()
    if found == {shape: count * each for shape, each in needed.items()}:
        splits = _dealt_out(stored, count), _grouped((v.name.split("/")[0], v) for v in stored)
        return next((s for s in splits if all(_shapes(copy) == needed for copy in s)), [])
    # Some cell stopped halfway. Only the numbers of one series can show where.
    return list(_runs(network, stored)) if len({v.series for v in stored}) == 1 else []


def _dealt_out(stored: list[Stored], count: int) -> list[Copy]:
    """Gives the first copy the first of each series and shape, and so on."""
    numbers = {
        variable.name: index * count // len(alike)
        for alike in _grouped(((v.series, v.values.shape), v) for v in stored)
        for index, variable in enumerate(alike)
    }
    return [[v for v in stored if numbers[v.name] == number] for number in range(count)]


def _runs(network: Architecture, stored: list[Stored]) -> Iterator[Copy]:
    """Each unbroken run of variables that is the whole network."""
    start, size = 0, len(network.weights)
    while start + size <= len(stored):
        if _in_order(network, run := stored[start : start + size]):
            yield run
            start += size
        else:
            start += 1


def _in_order(network: Architecture, copy: Copy) -> bool:
    """Whether the kernels are in the network's order, and the biases too, however they mingle."""

    def kernels_last(shapes: Iterable[Shape]) -> list[Shape]:
        return sorted(shapes, key=lambda shape: len(shape) > 1)

    ours, theirs = (w.shape for w in network.weights), (v.values.shape for v in copy)
    return kernels_last(ours) == kernels_last(theirs)


# Which variable of that network is which weight.


def _assign(network: Architecture, copy: Copy) -> dict[str, Stored]:
    """Tells variables of one shape apart by their parts, then their kernels, then their numbers."""
    kernels = {v.layer: v.values.shape for v in copy if v.values.ndim > 1}
    rivals: dict[tuple[str, ...], list[Weight]] = defaultdict(list)
    for shaped in network.shaped_layers:
        for weight in shaped.weights:
            part = "kernel" if weight.role in ("conv", "dense") else weight.role
            fits = [v for v in copy if v.values.shape == weight.shape]
            fits = [v for v in fits if v.part == part] or [
                v for v in fits if v.part not in NORM_PARTS
            ]
            fits = [v for v in fits if kernels.get(v.layer) == shaped.weights[0].shape] or fits
            rivals[tuple(v.name for v in fits)].append(weight)

    by_name = {v.name: v for v in copy}
    claims = Counter(itertools.chain(*rivals))
    matched: dict[str, Stored] = {}
    for names, weights in rivals.items():
        fits = [by_name[name] for name in names]
        unshared = len(fits) == len(weights) and all(claims[name] == 1 for name in names)
        if not unshared or (len(fits) > 1 and not _numbered(network, copy, weights, fits)):
            alike = [v.name for v in copy if v.values.shape == weights[0].shape]
            raise _no_order(alike)
        matched |= {weight.name: v for weight, v in zip(weights, fits, strict=True)}
    return matched


def _numbered(network: Architecture, copy: Copy, weights: list[Weight], fits: Copy) -> bool:
    """Whether the numbers of `fits` can be trusted to follow the order of `weights`."""
    if len({v.series for v in fits}) > 1:
        return False
    series = [v for v in copy if v.series == fits[0].series]
    if len({weight.role for weight in weights}) > 1:
        return [v.values.shape for v in series] == [weight.shape for weight in network.weights]
    return len(series) < len(copy) or _in_order(network, copy)


def _check_batch_norms(network: Architecture, matched: dict[str, Stored]) -> None:
    """Scripts make batch norm's variables in any order, so unnamed ones must look their parts."""
    for layer in network.layers:
        if isinstance(layer, BatchNorm):
            scale, shift, _, variance = own = [matched[layer.weight_name(p)] for p in NORM_PARTS]
            likely = scale.values.mean() > shift.values.mean() and variance.values.min() >= 0
            if scale.part != "scale" and not likely:
                raise _no_order([variable.name for variable in own])


def _no_order(names: Sequence[str]) -> LenetError:
    return LenetError(f"{', '.join(names)} have one shape, and their order cannot be told")


def _needed(network: Architecture) -> Counter[Shape]:
    return Counter(weight.shape for weight in network.weights)


def _shapes(stored: list[Stored]) -> Counter[Shape]:
    return Counter(variable.values.shape for variable in stored)


def _grouped(keyed: Iterable[tuple[object, Stored]]) -> list[list[Stored]]:
    groups = defaultdict(list)
    for key, variable in keyed:
        groups[key].append(variable)
    return list(groups.values())
