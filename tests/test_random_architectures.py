"""Seeded random networks: the description, the v1 graph, the tuned step and the twin all agree."""

import random
import sys

import msgspec
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import relative_gap, run_process, started

import tf_lenet
from tf_lenet.checkpoints.writer import CheckpointWriter
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import DataInfo, numbered
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.disk.writing import write_files
from tf_lenet.errors import LenetError
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.maths.update_rules import fresh_slots
from tf_lenet.v1.cpu.fast_blocks import leading_blocks
from tf_lenet.v1.cpu.folding import fold_batch_norms
from tf_lenet.v1.engine import V1Engine
from tf_lenet.v1.graph import ACTIVATIONS


def random_recipe(seed, kinds, activations=tuple(ACTIVATIONS)):
    pick = random.Random(seed)

    def pair(top):
        return pick.choice([pick.randint(1, top), [pick.randint(1, top), pick.randint(1, top)]])

    def layer(kind):
        window = {"stride": pair(2), "padding": pick.choice(["same", "valid"])}
        settings = {
            "conv": {"filters": pick.randint(2, 5), "kernel": pair(5), **window},
            "dense": {"units": pick.randint(2, 9), "bias": pick.random() < 0.7},
            "pad": {"size": pick.randint(8, 18)},
            "rescale": {"scale": pick.uniform(0.5, 2), "offset": pick.uniform(-1, 1)},
            "dropout": {"keep_prob": 0.75},
            "leaky_relu": {"slope": 0.1},
            **{
                pool: {"size": pair(3), **window}
                for pool in ("max_pool", "average_pool", "subsample")
            },
        }
        activation = pick.choice(["none", pick.choice(activations)])
        return {"type": kind, "activation": activation, **settings.get(kind, {})}

    while True:
        layers = [layer(kind) for kind in ["conv", *pick.choices(kinds, k=4), "flatten"]]
        layers += [layer(kind) for kind in pick.choices(["dense", "dropout", "batch_norm"], k=2)]
        named = [{"name": f"n{i}", **made} for i, made in enumerate([*layers, {"type": "dense"}])]
        table = {"name": "random", "steps": 1, "batch_size": 8, "layers": named}
        recipe = msgspec.convert(table | {"start": {"bias": 0.1}}, Recipe)
        shape, classes = (pick.randint(9, 16), pick.randint(9, 16), pick.choice([1, 3])), 4
        try:
            return recipe, recipe.architecture(shape, classes)
        except LenetError:
            continue


def noise_data(architecture):
    numbers = np.random.default_rng(0)
    images = numbers.integers(0, 256, (40, *architecture.input_shape), np.uint8)
    labels = numbers.integers(0, architecture.classes, 40)
    names = numbered(architecture.classes)
    info = DataInfo(name="noise", image_shape=architecture.input_shape, class_names=names)
    return Dataset(info, images, labels, images, labels)


@pytest.mark.parametrize("seed", range(10))
def test_shapes_values_and_gradients_agree(seed):
    kinds = ["conv", "max_pool", "average_pool", "subsample", "batch_norm", "pad", "rescale"]
    recipe, architecture = random_recipe(
        seed, [*kinds, "dropout", "leaky_relu", "activation", "scale_shift"]
    )
    data = noise_data(architecture)
    (v1, planner), (twin, _) = (started(name, recipe, data=data) for name in ("v1", "keras"))

    ours, theirs = v1.activations(data.test_images), twin.activations(data.test_images)
    for shaped in architecture.shaped_layers:
        name = shaped.layer.name
        assert ours[name].shape == theirs[name].shape == (40, *shaped.output_shape)
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-5, rtol=1e-5)
    assert sum(np.prod(w.shape) for w in twin.model.trainable_weights) == architecture.parameters

    steps = [engine.run_steps(planner.plan(0, 1), gradients=True) for engine in (v1, twin)]
    gradients = [
        np.concatenate([s.gradients[k].ravel() for k in sorted(s.gradients)]) for s in steps
    ]
    assert relative_gap(*gradients) < 1e-4


@pytest.mark.parametrize("seed", range(100, 108))
def test_the_graph_reader_rebuilds_any_chain(seed, tmp_path):
    kinds = ["conv", "max_pool", "average_pool", "batch_norm", "pad", "rescale", "dropout"]
    recipe, architecture = random_recipe(seed, [*kinds, "leaky_relu", "subsample", "scale_shift"])
    weights = initial_weights(architecture, recipe.start, seed)
    state = weights | fresh_slots(architecture, recipe.optimizer)
    files = CheckpointWriter(recipe, architecture).files(state)
    write_files(tmp_path, {f"model{suffix}": data for suffix, data in files.items()})

    images = noise_data(architecture).test_images / np.float32(255)
    expected = V1Engine(architecture, weights, "cpu").logits(images)
    np.testing.assert_allclose(
        tf_lenet.load("model", dataset="none").logits(images), expected, atol=2e-5
    )


@pytest.mark.parametrize(
    ("conv", "layers_left"),
    [
        ({}, 4), ({"bias": False}, 4), ({"activation": "tanh"}, 5),
        ({"connections": [[0], [1], [0, 2]]}, 5),
    ],
)  # fmt: skip
def test_scoring_with_batch_norm_folded_in_gives_the_plain_layers_logits(conv, layers_left):
    layers = [
        {"name": "conv", "type": "conv", "filters": 3, "kernel": 3, **conv},
        {"name": "norm", "type": "batch_norm", "activation": "elu"},
        {"name": "pool", "type": "max_pool"},
        {"name": "flatten", "type": "flatten"},
        {"name": "out", "type": "dense"},
    ]
    network = load_recipe({"steps": 1, "layers": layers}).architecture((10, 10, 3), 4)
    numbers = np.random.default_rng(0)
    weights = {w.name: numbers.normal(size=w.shape).astype("f4") for w in network.weights}
    weights["variance_norm"] **= 2
    engine, images = V1Engine(network, weights, "cpu"), noise_data(network).test_images
    assert relative_gap(engine.logits(images), engine.activations(images)["out"]) < 1e-5
    assert len(fold_batch_norms(network.shaped_layers, weights)[0]) == layers_left


@pytest.mark.parametrize("seed", range(8))
def test_the_fast_blocks_compute_the_plain_graphs_function_and_gradients(seed):
    pick = random.Random(seed)
    pool = ["max_pool", "average_pool", "subsample"][seed % 3]
    while True:
        layers = [
            {"name": f"{kind}{i}", "type": kind, "activation": pick.choice(list(ACTIVATIONS))}
            | (
                {"filters": pick.randint(8, 12), "bias": pick.random() < 0.7}
                if kind == "conv"
                else {}
            )
            | ({"kernel": [pick.randint(3, 6), pick.randint(3, 6)]} if kind == "conv" else {})
            | {"padding": pick.choice(["same", "valid"])}
            for i in range(2)
            for kind in ("conv", pool)
        ] + [{"name": "flatten", "type": "flatten"}, {"name": "out", "type": "dense"}]
        table = {"name": "blocks", "steps": 1, "batch_size": 16, "layers": layers}
        recipe = msgspec.convert(table | {"start": {"bias": 0.1}}, Recipe)
        shape = (pick.randint(24, 32), pick.randint(24, 32), 1)
        architecture = Architecture.build(recipe.layers, shape, 3)
        if len(leading_blocks(architecture.shaped_layers, images=8)) == 2:
            break

    data = noise_data(architecture)
    engine, planner = started("v1", recipe, data=data)
    weights, plan = engine.get_state(), planner.plan(0, 1)
    step = engine.run_steps(plan, gradients=True)

    graph = tf_lenet.v1.build_graph(recipe, shape, 3)
    rows = plan["rows"][0]
    feed = {
        graph.x: data.train_images[rows].reshape(16, -1) / 255,
        graph.y: np.eye(3)[data.train_labels[rows]],
    }
    with tf.Session(graph=graph) as session:
        session.run([variable.assign(weights[name]) for name, variable in graph.weights.items()])
        logits, gradients = session.run(
            [graph.logits, tf.gradients(graph.loss, list(graph.weights.values()))], feed
        )
    assert relative_gap(step.logits[0], logits) < 1e-5
    for name, gradient in zip(graph.weights, gradients, strict=True):
        assert relative_gap(step.gradients[name], gradient) < 2e-5, name


@pytest.mark.parametrize(
    ("filters", "images", "blocks"),
    [((6, 16), 30, 2), ((6, 16), 2, 0), ((32, 64), 30, 2), ((64, 128), 8, 0), ((256, 512), 64, 0)],
)
def test_the_fast_way_is_for_narrow_networks_and_enough_images(filters, images, blocks):
    changes = {f"layers.conv{n}.filters": count for n, count in enumerate(filters, 1)}
    network = change_recipe(load_recipe("blog"), changes).architecture((28, 28, 1), 10)
    assert len(leading_blocks(network.shaped_layers, images)) == blocks


def test_a_few_images_are_scored_the_plain_way_and_many_the_fast_way():
    model = tf_lenet.load("pretrained", device="cpu")
    images = model.dataset().test_images
    for count, is_fast in (15, False), (16, True):
        logits = model.logits(images[:count])
        kinds = {op.type for op in model.engine.graph.get_operations()}
        assert ("BatchMatMulV2" in kinds) == is_fast
        assert relative_gap(logits, model.activations(images[:count])["logits"]) < 1e-5


@pytest.mark.parametrize("engine", ["v1", "keras"])
def test_a_batch_of_one_gives_the_gradient_of_that_image(engine):
    changes = {"layers.dropout.keep_prob": 1}
    one, planner = started(engine, towers=1, batch_size=1, **changes)
    two, _ = started(engine, towers=1, batch_size=2, **changes)
    plan = planner.plan(0, 1)
    alone = one.run_steps(plan, gradients=True)
    twice = two.run_steps(plan | {"rows": plan["rows"].repeat(2, axis=1)}, gradients=True)
    assert alone.logits.shape == (1, 1, 10)
    for name, gradient in alone.gradients.items():  # The blog's loss is a sum.
        assert relative_gap(2 * gradient, twice.gradients[name]) < 1e-5


def test_oneDNN_never_falls_back_to_its_slow_convolution_for_one_image():
    script = """
import numpy, tf_lenet
tf_lenet.configure()
data = numpy.eye(40, 144), [0, 1] * 20
model = tf_lenet.train(steps=1, batch_size=1, dataset=data, checkpoint_dir=None)
model.activations(numpy.eye(12))
"""
    settings = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ONEDNN_VERBOSE": 1, "CUDA_VISIBLE_DEVICES": -1}
    done = run_process([sys.executable, "-c", script], **settings)
    assert done.returncode == 0, done.stderr
    if ",convolution," not in done.stdout:
        pytest.skip("oneDNN is not used on this CPU.")
    assert ",convolution,ref" not in done.stdout
