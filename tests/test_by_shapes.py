"""A checkpoint with no graph: its variables, a recipe, and nothing else."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import same_arrays

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.importers.by_shapes import match_weights, read_by_shapes

MNIST = (28, 28, 1)
# Its last two convolutions have one shape, and so have all its biases but the last.
TWINS = """steps = 1
layers = [
  { name = "a", type = "conv", filters = 4, kernel = 3 },
  { name = "norm", type = "batch_norm" },
  { name = "b", type = "conv", filters = 4, kernel = 3 },
  { name = "c", type = "conv", filters = 4, kernel = 3 },
  { name = "flatten", type = "flatten" },
  { name = "d", type = "dense", units = 4 },
  { name = "e", type = "dense" },
]"""
NORM = ["gamma", "beta", "moving_mean", "moving_variance"]


def twins(norm=False):
    lines = [line for line in TWINS.splitlines() if norm or "norm" not in line]
    Path("twins.toml").write_text("\n".join(lines))
    return "twins.toml"


def weights_of(recipe, seed=0, shape=MNIST, classes=10, bias=None):
    random = np.random.default_rng(seed)
    weights = {}
    for weight in Architecture.build(load_recipe(recipe).layers, shape, classes).weights:
        values = random.normal(weight.role in ("scale", "variance"), 0.1, weight.shape)
        if weight.role == "bias" and bias is not None:
            values[:] = bias
        weights[weight.name] = values.astype(np.float32)
    return weights


def unnamed(*cells):
    arrays = [array for cell in cells for array in cell]
    return {f"Variable_{i}".removesuffix("_0"): array for i, array in enumerate(arrays)}


def named(names, weights):
    return dict(zip(names, weights.values(), strict=True))


def in_layers(*layers):
    parts = {True: NORM, False: ["kernel", "bias"]}
    return [f"{layer}/{part}" for layer in layers for part in parts["norm" in layer]]


def with_slots(variables, trained):
    moved = {name: any(a is t for t in trained.values()) for name, a in variables.items()}
    slots = {f"{name}/Adam": array**2 * moved[name] for name, array in variables.items()}
    return variables | slots | {"beta1_power": np.array(0.9), "global_step": np.array(7)}


def read(variables, recipe, shape=MNIST, copy=None, keep_preparation=True):
    return read_by_shapes(variables, recipe and load_recipe(recipe), shape, copy, keep_preparation)


@pytest.mark.parametrize(
    ("recipe", "shape", "classes", "preferred"),
    [
        ("blog", MNIST, 10, MNIST),
        ("blog", (32, 32, 3), 43, MNIST),
        ("blog_prose", (32, 32, 1), 10, MNIST),
        ("blog_prose", (100, 100, 4), 2, MNIST),
        ("blog", (30, 50, 1), 26, (30, 50, 1)),
        ("lecun1998", MNIST, 10, MNIST),
    ],
)
def test_the_sizes_come_from_the_variables(recipe, shape, classes, preferred):
    weights = weights_of(recipe, shape=shape, classes=classes)
    found = read(unnamed(weights.values()), recipe, preferred)
    assert (found.architecture.input_shape, found.architecture.classes) == (shape, classes)
    assert same_arrays(found.weights, weights)
    assert found.original is None


def test_a_note_says_which_size_was_taken():
    found = read(unnamed(weights_of("blog_prose", shape=(32, 32, 3)).values()), "blog_prose")
    assert found.notes == ("Its variables fit inputs from 29x29x3 to 32x32x3; taking 32x32x3.",)
    assert not read(unnamed(weights_of(twins()).values()), twins()).notes


def test_the_recipes_preparation_can_be_left_out():
    variables = unnamed(weights_of("lecun1998").values())
    network = read(variables, "lecun1998", keep_preparation=False).architecture
    assert (network.layers[0].name, network.input_shape) == ("C1", (32, 32, 1))


def test_with_no_recipe_those_that_fit_at_any_size_are_named():
    variables = unnamed(weights_of("blog_prose", shape=(32, 32, 3), classes=43).values())
    with pytest.raises(LenetError, match=r"Give `recipe`.* blog_prose \(at 32x32x3\)"):
        read(variables, None)
    with pytest.raises(LenetError, match="No built-in recipe"):
        read(unnamed(weights_of(twins()).values()), None)


def test_a_recipe_that_stops_short_is_not_taken_for_one_with_more_classes():
    Path("short.toml").write_text(TWINS.replace('{ name = "d", type = "dense", units = 4 },', ""))
    weights = weights_of(twins(norm=True))
    variables = unnamed(weights.values())
    for saved in variables, with_slots(variables, weights):
        with pytest.raises(LenetError, match="do not make up the recipe's network"):
            read(saved, "short.toml")


@pytest.mark.parametrize("trained", [0, 1])
@pytest.mark.parametrize("sign", ["slots", "biases"])
def test_the_trained_copy_is_found_among_leftovers(sign, trained):
    start = 0.1 if sign == "biases" else None
    copies = [weights_of("blog", seed, bias=None if seed == trained else start) for seed in (0, 1)]
    halves = [list(weights_of("blog", seed, bias=start).values())[:seed] for seed in (4, 7)]
    variables = unnamed(halves[0], copies[0].values(), halves[1], copies[1].values())
    if sign == "slots":
        variables = with_slots(variables, copies[trained])
    found = read(variables, "blog")
    assert same_arrays(found.weights, copies[trained])
    assert found.origins["w_conv1"] == ["Variable_4", "Variable_21"][trained]
    assert same_arrays(read(variables, "blog", copy=2 - trained).weights, copies[1 - trained])


def test_slots_rule_out_an_abandoned_network_of_other_shapes():
    weights = weights_of("blog", classes=43)
    variables = with_slots(unnamed(weights_of("blog", 1).values(), weights.values()), weights)
    assert same_arrays(read(variables, "blog").weights, weights)


def test_with_no_sign_it_asks_unless_the_copies_are_equal():
    first, second = weights_of("blog"), weights_of("blog", 1)
    assert same_arrays(read(unnamed(first.values(), first.values()), "blog").weights, first)
    variables = unnamed(first.values(), second.values())
    with pytest.raises(LenetError, match="copy=1 has Variable; copy=2 has Variable_10"):
        read(variables, "blog")
    with pytest.raises(LenetError, match="copy=3 names none"):
        read(variables, "blog", copy=3)
    network = load_recipe("blog").architecture(MNIST, 10)
    assert same_arrays(match_weights(network, variables, 2), second)


def test_all_the_kernels_may_come_before_all_the_biases():
    weights = weights_of(twins())
    arrays, leftover = list(weights.values()), list(weights_of(twins(), 1).values())[:6:2]
    assert same_arrays(read(unnamed(leftover, arrays[::2], arrays[1::2]), twins()).weights, weights)


def test_tf_layers_names_after_a_cell_that_stopped_halfway():
    weights = weights_of(twins(norm=True))
    layers = ["conv2d_1", "batch_normalization", "conv2d_2", "conv2d_3", "dense", "dense_1"]
    leftover = {"conv2d/kernel": weights["w_a"] + 1, "conv2d/bias": np.zeros(4, np.float32)}
    variables = dict(sorted((named(in_layers(*layers), weights) | leftover).items()))
    found = read(variables, twins(norm=True))
    assert same_arrays(found.weights, weights)
    assert (found.origins["c"], found.origins["b_d"]) == ("conv2d_3", "dense/bias")


def test_a_rerun_suffix_is_not_a_layers_number():
    layers = ["conv1", "conv2", "conv3", "fc1", "fc2"]
    names = [f"{part}_{layer}" for layer in layers for part in "Wb"]
    weights = weights_of(twins())
    variables = named(names, weights_of(twins(), 1)) | named([f"{n}_1" for n in names], weights)
    assert same_arrays(read(variables, twins(), copy=2).weights, weights)


def test_the_keys_of_a_tensorflow_2_checkpoint():
    weights = weights_of(twins(norm=True))
    root, arrays = tf.train.Checkpoint(), iter(weights.values())
    for index, parts in enumerate([["kernel", "bias"], NORM, *[["kernel", "bias"]] * 4]):
        layer = tf.train.Checkpoint(**{part: tf.Variable(next(arrays)) for part in parts})
        setattr(root, f"layer_with_weights-{index + 7}", layer)
    reader = tf.train.load_checkpoint(root.save("model"))
    variables = {k: np.asarray(reader.get_tensor(k)) for k in reader.get_variable_to_shape_map()}
    slot = "layer_with_weights-7/bias/.OPTIMIZER_SLOT/optimizer/m/.ATTRIBUTES/VARIABLE_VALUE"
    variables[slot] = variables["optimizer/_variables/1/.ATTRIBUTES/VARIABLE_VALUE"] = np.ones(4)
    assert same_arrays(read(variables, twins(norm=True)).weights, weights)


def test_an_order_that_cannot_be_told_is_refused():
    weights, normed = weights_of(twins()), list(weights_of(twins(norm=True)).values())
    normed[2:4] = normed[3], normed[2]
    for variables, norm in [
        (named(in_layers("first", "middle", "last", "hidden", "out"), weights), False),
        (unnamed(reversed(weights.values())), False),
        (unnamed(normed), True),
    ]:
        with pytest.raises(LenetError, match="their order cannot be told"):
            read(variables, twins(norm))
