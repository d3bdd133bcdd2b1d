"""Networks for the tests of `export`, with no recipe and no run record, as a stranger's have."""

from typing import get_args

import msgspec
import numpy as np
from helpers import mnist
from msgspec.structs import replace

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import ActivationName, Layer
from tf_lenet.descriptions.recipe import Initialisation
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.model import Model

AWKWARD_NAMES = [
    "plain", "it's", 'a "b"', "\"\"\"'''", "ends in \\", "two\nraise SystemExit", "one\rline",
    "{sizes} # fmt: off ", "\0\u2028\u202e\ud800", "猫 é",
]  # fmt: skip


def network(*tables, last="dense"):
    named = [{"name": f"n{i}", **table} for i, table in enumerate([*tables, {"type": last}])]
    architecture = Architecture.build(msgspec.convert(named, list[Layer]), (28, 28, 1), 10)
    random = np.random.default_rng(0)
    weights = {
        # Left at 0 or 1, a bias or a scale could be dropped or swapped unnoticed.
        name: array + np.float32(array.ndim == 1) * random.random(array.shape, np.float32) / 4
        for name, array in initial_weights(architecture, Initialisation(), seed=1).items()
    }
    data = replace(mnist().info, class_names=tuple(AWKWARD_NAMES))
    return Model(architecture, weights, data, None, "v1", "cpu")


def every_layer(rbf=True, without=()):
    activations = [name for name in get_args(ActivationName) if name not in without]
    return network(
        {"type": "pad", "size": [31, 30]},
        {"type": "rescale", "scale": 2.5, "offset": -0.1},
        {"type": "conv", "filters": 3, "kernel": [5, 3], "stride": 2, "activation": "elu"}
        | ({"activation": "relu"} if "elu" in without else {}),
        {"type": "scale_shift", "trainable": False},
        {"type": "max_pool", "size": 3, "stride": [2, 1], "padding": "same"},
        {"type": "dropout", "keep_prob": 0.8},
        {"type": "subsample", "activation": "scaled_tanh"},
        # This kernel is larger than its input.
        {"type": "conv", "filters": 2, "kernel": 7, "padding": "same", "bias": False}
        | {"connections": [[0], [1, 2]]},
        {"type": "batch_norm", "epsilon": 0.01},
        {"type": "leaky_relu", "slope": 0.1},
        {"type": "average_pool", "size": 2, "stride": 1, "padding": "same"},
        {"type": "flatten"},
        {"type": "dense", "units": 84},
        {"type": "dropout", "keep_prob": 0.4},
        *({"type": "activation", "activation": name} for name in reversed(activations)),
        {"type": "scale_shift"},
        last="rbf" if rbf else "dense",
    )


def test_every_layer_lacks_none():
    assert {type(layer) for layer in every_layer().architecture.layers} == set(get_args(Layer))
