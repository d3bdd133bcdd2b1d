import signal
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import (
    ENGINES,
    LEGACY,
    REFERENCE,
    contents,
    few_digits,
    mnist,
    same_arrays,
    write_class_folders,
)
from scipy import ndimage

import tf_lenet

BLOG = REFERENCE / "Model"
QUIET = {"checkpoint_dir": None, "report": None, "device": "cpu"}


def new_hand(rows):
    """Digits in outline, as a hollow typeface has them."""
    bold = ndimage.grey_dilation(mnist().test_images[rows], (1, 4, 4, 1))
    return bold - ndimage.grey_erosion(bold, (1, 3, 3, 1)), mnist().test_labels[rows]


def test_ten_of_each_digit_teach_a_new_hand_and_mnist_is_kept(cli):
    labels = mnist().test_labels
    write_class_folders(
        "mine", *new_hand(np.concatenate([np.flatnonzero(labels == d)[:10] for d in range(10)]))
    )
    before = tf_lenet.load("pretrained")
    record = cli("train", "--start_from=pretrained", "--dataset=mine", "--json").json
    assert (record["start"]["source"], record["start"]["kept_last_layer"]) == ("pretrained", True)
    after, unseen = tf_lenet.load(), new_hand(slice(5000, 6000))
    errors = [1 - model.evaluate(*unseen)["accuracy"] for model in (before, after)]
    assert errors[1] < errors[0] * 2 / 3
    assert (
        cli("evaluate", "--dataset=mnist", "--json").json["accuracy"]
        > before.record.test_accuracy - 0.007
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_a_finished_run_goes_on_with_its_optimiser_and_is_not_changed(engine, run_folder, refusal):
    before, first = contents(run_folder), tf_lenet.load()
    model = tf_lenet.train(
        start_from=run_folder, engine=engine, checkpoint_dir="more", steps=1, report=None
    )
    assert contents(run_folder) == before
    assert model.record.start.source == str(run_folder / "LeNet-5.ckpt")
    assert model.record.optimizer_steps == tf_lenet.load("more").optimizer_state["step"] == 13
    old, new = (each.optimizer_state["w_out/Adam_1"] for each in (first, model))
    assert (new >= 0.998 * old).all()
    assert 0 < np.abs(model.weights["w_out"] - first.weights["w_out"]).max() < 0.003
    assert "another --checkpoint_dir" in refusal("train", "--start_from=checkpoints")


def test_the_blogs_own_checkpoint_goes_on_with_its_adam():
    model = tf_lenet.train(start_from=BLOG, steps=1, **QUIET)
    assert (model.record.start.optimizer_steps, model.record.settings.loss.reduction) == (
        1000,
        "sum",
    )
    stored = tf.train.load_variable(str(BLOG / "LeNet-5.ckpt"), "Variable_9/Adam_1")
    np.testing.assert_allclose(model.optimizer_state["b_fc3/Adam_1"], stored, rtol=0.05)
    assert model.record.test_accuracy > 0.975


def test_a_padded_model_of_somebody_elses_learns_a_folder_and_is_saved_as_ours():
    write_class_folders("mine", *few_digits(100)[:2], invert=True)
    tf_lenet.train(start_from=LEGACY / "padded_to_32", dataset="mine", steps=20, report=None)
    model = tf_lenet.load(dataset="mnist")
    assert (model.record.start.kept_last_layer, model.record.start.optimizer_steps) == (True, 0)
    assert model.evaluate()["accuracy"] > 0.9


def test_the_last_layer_is_kept_for_known_classes_alone():
    images, labels, *_ = few_digits()
    start = tf_lenet.load("pretrained")
    some = np.isin(labels, [3, 7])
    slow = {"steps": 1, "learning_rate": 1e-9, **QUIET}
    kept = tf_lenet.train(
        start_from=start, dataset=(images[some], labels[some].astype(str)), **slow
    )
    assert kept.data.class_names == start.data.class_names
    assert kept.record.test_accuracy == 1

    renewed = tf_lenet.train(
        start_from=start.to_keras(), dataset=(images, np.where(some, "yes", "no")), **slow
    )
    *_, hidden, _, last, _ = renewed.weights.values()
    assert last.shape == (84, 2)
    np.testing.assert_allclose(hidden, start.weights["w_fc2"], atol=1e-6)

    no_digits = tf_lenet.train(
        start_from=start, dataset=(images[:, ::-1].swapaxes(1, 2), labels), **slow
    )
    assert not no_digits.record.start.kept_last_layer


def test_numbers_are_the_models_classes_only_if_it_knows_the_images():
    images, labels, *_ = few_digits()
    words = np.where(labels % 2, "odd", "even")
    start = tf_lenet.train(dataset=(images, words), steps=60, **QUIET)
    for numbers, kept in (labels % 2, True), (1 - labels % 2, False):
        model = tf_lenet.train(
            start_from=start, dataset=(images[:99], numbers[:99]), steps=1, **QUIET
        )
        assert model.record.start.kept_last_layer == kept


def test_an_interrupted_run_ends_as_an_unbroken_one():
    write_class_folders("mine", *new_hand(slice(60)))
    settings = {
        "start_from": "pretrained",
        "dataset": "mine",
        "steps": 150,
        "batch_size": 8,
        "device": "cpu",
    }

    def interrupt(line):
        if line.startswith("Step    0"):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tf_lenet.train(**settings, report=interrupt)
    assert Path("checkpoints/unfinished/step-100").is_dir()
    resumed = tf_lenet.train(**settings, resume=True, report=None)
    unbroken = tf_lenet.train(**settings, checkpoint_dir=None, report=None)
    assert same_arrays(resumed.weights, unbroken.weights)
    assert resumed.record.history == unbroken.record.history


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--start_from=pretrained --set=layers.conv1.filters=9", "conv1 no longer fits"),
        ("--start_from=pretrained --image_size=32", "cannot change the input"),
        ("--start_from=pretrained --set=start.bias=1", "no effect"),
        ("--start_from=gone", "gone"),
        ("--pixels=0..255", "--start_from"),
    ],
)
def test_mistakes_get_their_cause(refusal, flags, message):
    assert message in refusal("train", *flags.split())
