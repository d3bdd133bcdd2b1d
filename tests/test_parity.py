import dataclasses

import keras
import pytest
from helpers import REFERENCE, mnist, started

import tf_lenet
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import built_in_names, load_recipe
from tf_lenet.parity import engines as parity

# The others differ from these only in their settings, or in a layer that the property test covers.
COVERED_ELSEWHERE = {"blog", "blog_prose", "fast", "tutorial"}


def test_the_blogs_checkpoint_passes_every_check(cli):
    result = cli("parity", f"--checkpoint={REFERENCE}", "--json").json
    names = {check["name"] for check in result["checks"]}
    assert result["ok"]
    assert {"layer conv1", "layer fc3", "test set logits", "loss", "update b_fc3"} <= names
    assert sum(name.startswith("gradient") for name in names) == 10


@pytest.mark.parametrize("recipe", sorted(set(built_in_names()) - COVERED_ELSEWHERE))
def test_each_recipe_trains_on_keras_and_passes(cli, recipe, small_data):
    flags = [f"--recipe={recipe}", f"--data_dir={small_data}", "--steps=8", "--batch_size=16"]
    cli("train", "--engine=keras", *flags)
    assert "The engines agree." in cli("parity").out


@pytest.fixture(scope="module")
def weights():
    return tf_lenet.load(REFERENCE).weights


def failures(weights, shared, only_keras):
    v1, planner = started("v1", weights=weights, **shared)
    twin, _ = started("keras", weights=weights, **shared | only_keras)
    return {check.name for check in parity.compare_steps(v1, twin, planner) if not check.ok}


def test_keras_default_epsilon_fails(weights):
    failed = failures(weights, {}, {"optimizer.epsilon": keras.optimizers.Adam().epsilon})
    assert "update w_fc1" in failed
    assert all(name.startswith("update") for name in failed)


def test_a_mean_loss_fails(weights):
    assert {"loss", "gradient w_conv1"} <= failures(weights, {}, {"loss.reduction": "mean"})


def test_keep_prob_taken_as_a_rate_fails(weights, monkeypatch):
    shared = {"layers.dropout.keep_prob": 0.75}
    assert not failures(weights, shared, {})
    dropout = keras.layers.Dropout
    monkeypatch.setattr(keras.layers, "Dropout", lambda rate, **rest: dropout(1 - rate, **rest))
    assert {"loss", "gradient w_fc2"} <= failures(weights, shared, {})


def test_a_transposed_flatten_fails_and_the_command_exits_with_1(cli, monkeypatch, small_data):
    flatten = keras.layers.Flatten
    monkeypatch.setattr(
        keras.layers, "Flatten", lambda **rest: flatten(**rest | {"data_format": "channels_first"})
    )
    flags = [f"--checkpoint={REFERENCE}", f"--data_dir={small_data}", "--json"]
    result = cli("parity", *flags, status=1).json
    passed = {check["name"]: check["ok"] for check in result["checks"]}
    assert not result["ok"]
    assert passed["layer pool2"]
    assert not passed["layer flatten"]
    assert not passed["test set logits"]


def test_a_bias_that_batch_norm_cancels_is_no_false_alarm(tiny):
    layers = {"norm": {"type": "batch_norm", "after": "conv"}, "conv": {"activation": "none"}}
    recipe = change_recipe(load_recipe(tiny["recipe"]), {"layers": layers})
    model = tf_lenet.train(recipe, checkpoint_dir=None, report=None)
    data = dataclasses.replace(mnist(), test_images=mnist().test_images[:100])
    assert parity.parity(model.architecture, model.weights, recipe, data, "cpu")["ok"]
