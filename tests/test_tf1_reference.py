"""Both engines against what the blog's graph computed under TensorFlow 1.15.5."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import ENGINES, REFERENCE, mnist, relative_gap, started

import tf_lenet

ACTIVATIONS = np.load(REFERENCE / "activations.npz")
TRACE = dict(np.load(REFERENCE / "training_trace.npz"))


def recorded(group):
    return {key.split("/")[1]: TRACE[key] for key in TRACE if key.startswith(f"{group}/")}


def recorded_plan(steps):
    return {
        "rate": np.ones(20, np.float32)[steps],
        "rows": TRACE["train_rows"][steps].astype(np.int64),
        "keep_dropout": TRACE["keep_masks"][steps].astype(bool),
    }


@pytest.mark.parametrize("engine", ENGINES)
def test_activations_and_logits(engine):
    model = tf_lenet.load(REFERENCE, engine=engine)
    ours = model.activations(mnist().test_images[:16])
    for name in set(ACTIVATIONS) - {"test_logits"}:
        assert np.abs(ours[name] - ACTIVATIONS[name]).max() <= 5e-5, name
    assert np.abs(model.logits(mnist().test_images) - ACTIVATIONS["test_logits"]).max() <= 5e-5


@pytest.mark.parametrize("towers", [1, 2, 7])
@pytest.mark.parametrize("engine", ENGINES)
def test_twenty_training_steps(engine, towers):
    trained, planner = started(engine, towers=towers, weights=recorded("initial"))
    assert planner.plan(0, 1).keys() == recorded_plan(slice(1)).keys()

    first = trained.run_steps(recorded_plan(slice(1)), gradients=True)
    assert first.gradients.keys() == recorded("gradient_1").keys()
    for name, gradient in recorded("gradient_1").items():
        assert relative_gap(first.gradients[name], gradient) <= 2e-5, name
    # In the seventh step, two values under one pooling window lie 1e-7 apart. A convolution that
    # rounds worse than the plain one can pick the other, and then parts from the recording.
    rest = trained.run_steps(recorded_plan(slice(1, 20)))
    np.testing.assert_allclose([*first.losses, *rest.losses], TRACE["losses"], rtol=1e-5)
    state = trained.get_state()
    for name, weight in recorded("after_20").items():
        assert np.abs(state[name] - weight).max() <= 5e-5, name


def test_the_blogs_feed_dict_loop_computes_the_same_steps_as_train():
    trained = tf_lenet.train(steps=20, checkpoint_dir=None, report=None)
    fresh, planner = started("v1", steps=20)
    plan, data = planner.plan(0, 20), mnist()

    graph = tf_lenet.v1.build_graph()
    (noise,) = (
        op.outputs[0]
        for op in graph.get_operations()
        if "dropout" in op.name and op.type == "RandomUniform"
    )
    with tf.Session(graph=graph) as session:
        session.run(graph.init)
        for name, variable in graph.weights.items():
            session.run(variable.assign(fresh.get_state()[name]))
        for rows, mask in zip(plan["rows"], plan["keep_dropout"], strict=True):
            x = data.train_images[rows].reshape(60, 784) * np.float32(1 / 255)
            y = np.eye(10)[data.train_labels[rows]]
            session.run("train_step", {"x:0": x, "y:0": y, "keep_prob:0": 0.5, noise: mask})
        for name, weight in session.run(graph.weights).items():
            assert np.abs(weight - trained.weights[name]).max() <= 5e-5, name


def test_evaluate_scores_the_blogs_own_checkpoint(cli):
    outcome = cli("evaluate", f"--checkpoint={REFERENCE}", "--json", "--logits=out/logits.npy")
    result = outcome.json
    assert (result["correct"], result["total"], result["accuracy"]) == (9773, 10000, 0.9773)
    assert [row["total"] for row in result["per_class"]] == np.bincount(
        mnist().test_labels
    ).tolist()
    assert np.abs(np.load("out/logits.npy") - ACTIVATIONS["test_logits"]).max() <= 5e-5
    assert "mnist" in outcome.err
    assert "0..1" in outcome.err
