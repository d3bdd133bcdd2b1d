"""Each engine's steps against the optimisers' definitions, written out in NumPy."""

import msgspec
import numpy as np
import pytest
from helpers import ENGINES, started

from tf_lenet.descriptions.recipe import Recipe

LAYERS = [
    {"name": "conv", "type": "conv", "filters": 3, "kernel": 5, "stride": 3, "activation": "tanh"},
    {"name": "norm", "type": "batch_norm"},
    {"name": "flatten", "type": "flatten"},
    {"name": "hidden", "type": "dense", "units": 6, "activation": "tanh"},
    {"name": "wide", "type": "dense", "units": 12, "activation": "tanh"},
    {"name": "out", "type": "dense"},
]
HIDDEN_MATRICES = {"w_conv", "w_hidden", "w_wide"}
MATRICES = HIDDEN_MATRICES | {"w_out"}

# Five steps: two of warm-up, and then a linear fall towards 0.
SCHEDULE = {"type": "linear", "warmup": 0.4}
RATE_FACTORS = [1 / 3, 2 / 3, 1, 2 / 3, 1 / 3]

# None is a default, and no two are equal, so that one taken for another shows.
RATE, ADAM_RATE, DECAY, MOMENTUM, ROUNDS = 0.05, 0.02, 0.3, 0.7, 4
BETA1, BETA2, EPSILON = 0.8, 0.95, 1e-3
ADAM = {"beta1": BETA1, "beta2": BETA2, "epsilon": EPSILON}


# A rule takes one weight's gradients so far, each with its rate, and gives the latest change.
def sgd(history):
    rate, gradient = history[-1]
    return -rate * gradient


def momentum(history):
    """The classical form: each change repeats a share of the one before."""
    change = 0
    for rate, gradient in history:
        change = MOMENTUM * change - rate * gradient
    return change


def adam(history):
    """TensorFlow 1's form, which adds epsilon before it corrects the bias."""
    mean = square = 0
    for _, gradient in history:
        mean = BETA1 * mean + (1 - BETA1) * gradient
        square = BETA2 * square + (1 - BETA2) * gradient**2
    steps, (rate, _) = len(history), history[-1]
    correction = np.sqrt(1 - BETA2**steps) / (1 - BETA1**steps)
    return -rate * correction * mean / (np.sqrt(square) + EPSILON)


def muon(history):
    velocity = 0
    for _, gradient in history:
        velocity = MOMENTUM * velocity + gradient
    rate, gradient = history[-1]
    nesterov = gradient + MOMENTUM * velocity
    x = nesterov.reshape(-1, gradient.shape[-1]) / np.linalg.norm(nesterov)
    for _ in range(ROUNDS):
        gram = x @ x.T
        x = 3.4445 * x - 4.7750 * gram @ x + 2.0315 * gram @ gram @ x
    return -rate * x.reshape(gradient.shape)


# The settings; the weights that decay, with their rule and rate; and the rule and rate of the rest.
OPTIMIZERS = {
    "adam": ({"type": "adam", **ADAM}, MATRICES, (adam, RATE), (adam, RATE)),
    "sgd": ({"type": "sgd"}, MATRICES, (sgd, RATE), (sgd, RATE)),
    "momentum": (
        {"type": "sgd", "momentum": MOMENTUM},
        MATRICES,
        (momentum, RATE),
        (momentum, RATE),
    ),
    "muon": (
        {"type": "muon", "momentum": MOMENTUM, "muon_rounds": ROUNDS}
        | {"adam_learning_rate": ADAM_RATE, **ADAM},
        HIDDEN_MATRICES,
        (muon, RATE),
        (adam, ADAM_RATE),
    ),
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("engine", ENGINES)
def test_each_weight_moves_by_its_rule_and_only_the_right_ones_decay(engine, optimizer):
    settings, decaying, theirs, the_rests = OPTIMIZERS[optimizer]
    table = {
        "name": "updates",
        "steps": len(RATE_FACTORS),
        "batch_size": 16,
        "layers": LAYERS,
        "start": {"bias": 0.5},  # A bias of 0 would hide its decay.
        "schedule": SCHEDULE,
        "optimizer": settings | {"learning_rate": RATE, "weight_decay": DECAY},
    }
    made, planner = started(engine, msgspec.convert(table, Recipe))

    histories = {}
    for step, factor in enumerate(RATE_FACTORS):
        before = {name: np.array(value, float) for name, value in made.get_state().items()}
        gradients = made.run_steps(planner.plan(step, 1), gradients=True).gradients
        after = made.get_state()
        assert gradients.keys() > MATRICES
        assert len(gradients) == 10  # With four biases, and batch norm's scale and offset.
        for name, gradient in gradients.items():
            rule, peak = theirs if name in decaying else the_rests
            rate = factor * peak
            histories.setdefault(name, []).append((rate, gradient.astype(float)))
            shrunk = before[name] * (1 - rate * DECAY * (name in decaying))
            expected = shrunk + rule(histories[name])
            np.testing.assert_allclose(
                after[name], expected, rtol=0, atol=2e-6, err_msg=f"{name}, step {step}"
            )
