"""A unit's sum, as the page writes it out, gives the value that the engine computed."""

import numpy as np
import pytest
import tensorflow as tf
from test_random_architectures import random_recipe

from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.inspection.units import INPUT, explain
from tf_lenet.v1.engine import V1Engine
from tf_lenet.v1.graph import ACTIVATIONS

KINDS = ["conv", "max_pool", "average_pool", "subsample", "batch_norm", "pad", "rescale"]
KINDS += ["dropout", "leaky_relu", "activation", "scale_shift"]


def network(case):
    if isinstance(case, str):
        return load_recipe(case).architecture((28, 28, 1), 10)
    return random_recipe(case, KINDS)[1]


@pytest.mark.parametrize("case", [*range(200, 216), "blog", "lecun1998"])
def test_the_sum_gives_the_units_value_and_only_its_field_reaches_it(case):
    architecture, random = network(case), np.random.default_rng(0)
    weights = {
        w.name: (random.normal(0, 0.3, w.shape) ** (1 + (w.role == "variance"))).astype("f4")
        for w in architecture.weights
    }
    engine = V1Engine(architecture, weights, "cpu")
    image = random.random(architecture.input_shape, np.float32)
    outputs = {k: v[0] for k, v in engine.activations(image[None]).items()} | {INPUT: image}

    for depth, shaped in enumerate(architecture.shaped_layers):
        shape, values = np.array(shaped.output_shape), outputs[shaped.layer.name]
        places = [tuple(p.tolist()) for p in (0 * shape, shape - 1, random.integers(shape))]
        changed = random.random((len(places), *image.shape), np.float32)
        for place, other in zip(places, changed, strict=True):
            unit = explain(architecture, weights, outputs, depth, place)
            total = tf.constant(unit.lines[-1][1], tf.float32)
            value = float(ACTIVATIONS[shaped.layer.activation](total))
            assert value == pytest.approx(values[place], rel=1e-4, abs=1e-4), (shaped.layer, place)
            top, left, bottom, right = np.clip(unit.field, 0, None)
            other[top:bottom, left:right] = image[top:bottom, left:right]
        again = engine.activations(changed)[shaped.layer.name]
        for place, each in zip(places, again, strict=True):
            assert each[place] == pytest.approx(values[place], rel=1e-4, abs=1e-4)


def test_the_blogs_second_convolution_reads_5_by_5_of_six_maps_and_14_by_14_pixels():
    architecture = network("blog")
    weights = {w.name: np.ones(w.shape) for w in architecture.weights}
    outputs = {s.layer.name: np.ones(s.output_shape) for s in architecture.shaped_layers}
    unit = explain(architecture, weights, outputs, 2, (7, 0, 3))
    assert (unit.source, unit.patch, unit.field) == ("pool1", (5, -2, 10, 3), (8, -6, 22, 8))
    assert [term.total for term in unit.terms] == [15] * 6  # Two columns are padding.
    assert unit.lines[-1] == ("makes", 91)
