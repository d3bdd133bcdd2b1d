"""Graphs as public scripts and bug reports have them, frozen graphs, and SavedModels."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from helpers import ENGINES, FIXTURES, LEGACY, PICTURES, REFERENCE, mnist
from test_foreign import IMAGES, conv, dense, save, variable

import tf_lenet
from tf_lenet import LenetError

REPORTS, STYLES = FIXTURES / "bug_reports", FIXTURES / "old_styles"
INPUTS = np.random.RandomState(0).rand(4, 12, 12, 3).astype(np.float32)


def kinds(model):
    return [layer.type for layer in model.architecture.layers]


def keep_probs(model):
    return [layer.keep_prob for layer in model.architecture.layers if layer.type == "dropout"]


# The number of batch norms, each dropout's keep_prob, and something that the user is told.
EXPECTED = {
    "fixed_in_training_mode": (2, [0.7], "the moving statistics are used"),
    "slim_with_a_flag": (2, [0.8], "its own graph"),
    "own_batch_norm": (1, [], "its own graph"),
    "keras_in_a_session": (2, [0.75], "its own graph"),
    "scaled_before_a_queue": (0, [], "its pixels are -0.5..0.5"),
    "scaled_in_a_dataset": (0, [], "its pixels are -1..1"),
    "frozen_with_a_flag": (2, [0.7], "is a frozen graph"),
    "saved_model_of_examples": (0, [], "is a SavedModel"),
}


@pytest.mark.parametrize("style", EXPECTED)
def test_each_style_gives_what_tensorflow_1_gave(style, caplog):
    model = tf_lenet.load(STYLES / style, dataset="none")
    np.testing.assert_allclose(
        model.logits(INPUTS), np.load(STYLES / style / "expected.npy"), atol=2e-5
    )
    norms, kept, told = EXPECTED[style]
    assert (kinds(model).count("batch_norm"), keep_probs(model)) == (norms, kept)
    assert told in caplog.text


def test_a_stated_scaling_is_used_for_pixels():
    model = tf_lenet.load(STYLES / "scaled_before_a_queue", dataset="none", pixels="auto")
    expected = np.load(STYLES / "scaled_before_a_queue" / "expected.npy")
    raw = tf_lenet.load(STYLES / "scaled_before_a_queue", dataset="none")
    np.testing.assert_allclose(model.logits(INPUTS), raw.logits(INPUTS - 0.5), atol=2e-5)
    assert np.abs(model.logits(INPUTS) - expected).max() > 0.01


@pytest.mark.parametrize(
    ("name", "correct"),
    [
        ("channels_first", 1619),
        ("batch_norm_updates_in_place", 1774),
        ("estimator_dropout_0_4", 1782),
        ("meta_written_once", 1710),
        ("batch_norm_never_updated", 1154),
    ],
)
def test_reported_checkpoints_score_what_they_did(name, correct):
    model = tf_lenet.load(REPORTS / name)
    scores = model.evaluate(mnist().test_images[:2000], mnist().test_labels[:2000])
    assert scores["correct"] == correct


@pytest.mark.parametrize("name", ["saved_iterator", "partitioned", "sharded_v1_format", "float16"])
def test_other_ways_to_store_variables(name):
    prefix = tf.train.get_checkpoint_state(str(REPORTS / name)).model_checkpoint_path
    reader = tf.train.NewCheckpointReader(prefix)
    shapes = reader.get_variable_to_shape_map()
    (matrix,) = (reader.get_tensor(key) for key in shapes if len(shapes[key]) == 2)
    for path in REPORTS / name, REPORTS / name / "model.ckpt":
        assert np.array_equal(tf_lenet.load(path, dataset="none").weights["w_fc1"], matrix)


def test_a_missing_shard_of_the_old_format_is_named(refusal):
    shutil.copytree(REPORTS / "sharded_v1_format", "old", ignore=shutil.ignore_patterns("*01-of*"))
    assert "model.ckpt-00001-of-00002 is missing" in refusal("summary", "--checkpoint=old")


@pytest.mark.parametrize("command", ["evaluate", "export"])
def test_statistics_that_were_never_updated_are_named(cli, command):
    told = cli(command, f"--checkpoint={REPORTS / 'batch_norm_never_updated'}").err
    assert "never updated (batch_normalization/moving_mean, " in told
    assert (
        "never updated"
        not in cli("summary", f"--checkpoint={REPORTS / 'batch_norm_updates_in_place'}").err
    )


def test_statistics_that_were_never_saved_or_kept_are_the_reason(refusal):
    assert "were never saved" in refusal(
        "evaluate", f"--checkpoint={REPORTS / 'only_trainable_saved'}"
    )

    def own_statistics(x, _):
        mean, variance = tf.nn.moments(h := conv(x), [0, 1, 2])
        return dense(tf.nn.batch_normalization(h, mean, variance, variable(3), variable(3), 1e-3))

    for network in (
        own_statistics,
        lambda x, _: dense(tf.nn.fused_batch_norm(conv(x), variable(3), variable(3))[0]),
    ):
        save(network)
        assert "keeps no moving ones" in refusal("evaluate", "--checkpoint=model")


def test_dropout_has_the_graphs_rate_or_the_users(cli, refusal):
    stated = f"--checkpoint={REPORTS / 'estimator_dropout_0_4'}"
    cli("export", stated)
    assert keras.saving.load_model("LeNet-5.keras").get_layer("dropout1").rate == pytest.approx(0.4)
    assert "no effect" in refusal("summary", stated, "--keep_prob=0.9")

    for flags, rate in ([], 0.5), (["--keep_prob=0.75"], 0.25):
        outcome = cli("summary", f"--checkpoint={REFERENCE}", *flags, "--json")
        assert [
            row["dropout_rate"] for row in outcome.json["layers"] if row["type"] == "dropout"
        ] == [rate]
        assert ("only ever fed" in outcome.err) == (not flags)


def test_a_placeholder_whose_default_keeps_everything_was_fed():
    save(lambda x, _: dense(tf.nn.dropout(conv(x), rate=1 - tf.placeholder_with_default(1.0, []))))
    assert keep_probs(tf_lenet.load("model", keep_prob=0.8)) == [0.8]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_scale_and_shift_stays_what_it_is_when_trained(engine):
    expected = save(
        lambda x, _: dense(tf.tanh(tf.tanh(conv(x)) * variable(3) + variable(3)) - [0.1, 0.2, 0.3])
    )
    model = tf_lenet.load("model", engine=engine)
    np.testing.assert_allclose(model.logits(IMAGES), expected, atol=1e-4)
    assert kinds(model) == ["conv", "scale_shift", "scale_shift", "flatten", "dense"]
    twin, floats = model.to_keras(), IMAGES / np.float32(255)
    np.testing.assert_allclose(twin(floats, training=True), model.predict(IMAGES), atol=1e-5)
    assert [twin.get_layer(f"scale_shift{n}").trainable for n in (1, 2)] == [True, False]


def trained_on_bytes():
    """The blog's model with its first kernel as it would be for pixels of 0..255."""
    model = tf_lenet.load(REFERENCE)
    model.weights["w_conv1"] /= 255
    return model.to_keras()


def test_a_model_that_plainly_fails_on_the_assumed_pixels_stops_and_names_others(cli, refusal):
    trained_on_bytes().export("served", verbose=False)
    assert "Give --pixels=0..255" in refusal("evaluate", "--checkpoint=served")
    assert (
        cli("evaluate", "--checkpoint=served", "--pixels=0..255", "--json").json["correct"] == 9773
    )
    assert cli("evaluate", "--checkpoint=served", "--pixels=0..1", "--json").json["accuracy"] < 0.7


def test_a_graph_that_divides_by_255_is_given_bytes(cli):
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            keras.layers.Rescaling(1 / 255),
            tf_lenet.load(REFERENCE).to_keras(),
        ]
    )
    model.export("served", verbose=False)
    assert cli("evaluate", "--checkpoint=served/saved_model.pb", "--json").json["correct"] == 9773
    picture = PICTURES / "readable" / "2_ordinary.png"
    assert cli("predict", "--checkpoint=served", picture, "--json").json["text"] == "2"


@pytest.mark.parametrize("pixels", [IMAGES, IMAGES / 127.5 - 1, IMAGES > 127])
def test_with_no_data_set_python_and_the_export_take_the_same_input(cli, pixels):
    flags = {"checkpoint": LEGACY / "tf_layers_with_step", "dataset": "none"}
    cli("export", *(f"--{key}={value}" for key, value in flags.items()))
    exported = keras.saving.load_model("LeNet-5.keras")(pixels.astype(np.float32))
    np.testing.assert_allclose(tf_lenet.load(**flags).predict(pixels), exported, atol=1e-5)


def in_functions(x, keep):
    h = tf2.function(tf.tanh)(conv(x))
    return dense(tf.cond(keep < 1, lambda: tf.nn.dropout(h, rate=0.1), lambda: h))


CHAINS = {
    "flattened channels first": lambda x, _: dense(tf.transpose(conv(x), [0, 3, 1, 2])),
    "rows and columns swapped": lambda x, _: dense(
        tf.transpose(conv(x), [0, 2, 1, 3]) * variable(3)
    ),
    "a number for each flat value": lambda x, _: dense(
        tf.reshape(tf.transpose(conv(x), [0, 3, 1, 2]), [-1, 588]) * variable(588)
    ),
    "global max pooling": lambda x, _: dense(tf.reduce_max(conv(x), [1, 2])),
    "a kernel larger than its input": lambda x, _: dense(conv(conv(conv(conv(x))))),
    "a function and a cond": in_functions,
    "a leaky ReLU out of abs": lambda x, _: dense(0.6 * (h := conv(x)) + 0.4 * tf.abs(h)),
    "a leaky ReLU out of two": lambda x, _: dense(tf.nn.relu(h := conv(x)) - 0.3 * tf.nn.relu(-h)),
    "a check of numerics": lambda x, _: dense(tf.check_numerics(conv(x), "conv")),
}


@pytest.mark.parametrize("name", CHAINS)
def test_more_ways_to_write_a_chain(name):
    expected = save(CHAINS[name])
    np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)


def test_an_input_with_channels_first_is_taken_with_channels_last():
    expected = save(lambda x, _: dense(conv(tf.transpose(x, [0, 2, 3, 1]))), shape=(None, 3, 6, 8))
    model = tf_lenet.load("model", dataset="none")
    inputs = np.resize(IMAGES / 255, (8, 3, 6, 8)).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(model.logits(inputs), expected, atol=1e-4)


REFUSED = {
    "an activation out of Sigmoid, Mul": lambda x, _: dense((h := conv(x)) * tf.sigmoid(h)),
    "a loop, such as tf.map_fn|op TensorListStack": lambda x, _: dense(conv(tf.map_fn(tf.tanh, x))),
    "examples in columns": lambda x, _: tf.transpose(
        variable(10, 784) @ tf.transpose(tf.reshape(x, [-1, 784]))
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_chain_that_we_lack_gets_its_true_reason(reason):
    save(REFUSED[reason])
    with pytest.raises(LenetError, match=reason):
        tf_lenet.load("model")


def test_a_keep_prob_in_a_variable_and_batch_norms_momentum_are_kept():
    save(lambda x, _: dense(tf.nn.dropout(conv(x), rate=1 - tf.Variable(0.8, trainable=False))))
    assert keep_probs(tf_lenet.load("model")) == [0.8]
    for style, momentum in ("fixed_in_training_mode", 0.99), ("slim_with_a_flag", 0.999):
        layers = tf_lenet.load(STYLES / style, dataset="none").architecture.layers
        assert [layer.momentum for layer in layers if layer.type == "batch_norm"] == [momentum] * 2


def test_what_we_pass_over_is_named(caplog):
    def with_averages(x, _):
        kernel = tf.Variable(np.eye(784, 10, dtype=np.float32), use_resource=True)
        flat = tf.reshape(x, [-1, 784])
        (averages := tf.train.ExponentialMovingAverage(0.9)).apply([kernel])
        tf.argmax(flat @ averages.average(kernel), 1)
        return flat @ kernel

    save(with_averages, train=tf.train.AdamOptimizer())
    tf_lenet.load("model")
    assert "copy=1 ends in matmul, and uses moving averages" in caplog.text

    with tf.Graph().as_default(), tf.Session() as session:
        data = tf.data.Dataset.from_tensor_slices(IMAGES).map(tf.image.per_image_standardization)
        tf.nn.softmax(dense(conv(tf.data.make_one_shot_iterator(data.batch(2)).get_next())))
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "./model")
    tf_lenet.load("model")
    assert "by that image's own values" in caplog.text


def edit_graph(change):
    meta = tf.MetaGraphDef.FromString(Path("model.meta").read_bytes())
    change({node.name: node for node in meta.graph_def.node})
    Path("model.meta").write_bytes(meta.SerializeToString())


@pytest.mark.parametrize("stated_elsewhere", [True, False])
def test_an_input_whose_shape_is_empty_as_in_tensorflow_1_0(stated_elsewhere, caplog):
    def empty(nodes):
        nodes["Placeholder"].attr["shape"].shape.Clear()
        if not stated_elsewhere:
            del nodes["Placeholder"].attr["_output_shapes"]

    expected = save(lambda x, _: dense(conv(x - 0.5)))
    edit_graph(empty)
    np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)
    assert ("states no input size" in caplog.text) != stated_elsewhere


def test_two_equal_copies_need_no_choice():
    def twice(x, _):
        matrix = np.random.default_rng(0).normal(size=(784, 10)).astype(np.float32)
        first, second = (tf.reshape(x, [-1, 784]) @ tf.Variable(matrix) for _ in range(2))
        tf.nn.softmax(first)
        return second

    expected = save(twice)
    np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)


def test_a_saved_model_cannot_make_us_touch_files(tmp_path):
    module = tf2.Module()
    module.kernel = tf2.Variable(np.random.default_rng(0).normal(size=(784, 10)), dtype=tf.float32)

    @tf2.function(input_signature=[tf.TensorSpec([None, 784])])
    def serve(x):
        tf.io.write_file(str(tmp_path / "written"), "x")
        return tf.nn.softmax(x @ module.kernel)

    tf2.saved_model.save(module, "served", serve)
    assert np.array_equal(tf_lenet.load("served").weights["w_fc1"], module.kernel)
    assert not Path("written").exists()


def test_files_of_other_kinds_get_a_true_reason(refusal):
    with tf.Graph().as_default() as graph:
        dense(tf.placeholder(tf.float32, [None, 784]))
    frozen = (STYLES / "frozen_with_a_flag" / "model.pb").read_bytes()
    files = {
        "unfrozen.pb": (graph.as_graph_def().SerializeToString(), "was never frozen"),
        "cut.pb": (frozen[:-99], "cut short"),
        "pointer.pb": (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        "model.tflite": (b"1234TFL3", "is a TFLite file"),
        "model.onnx": (b"\x08\x07", "is an ONNX file"),
    }
    for name, (data, reason) in files.items():
        Path(name).write_bytes(data)
        assert reason in refusal("summary", f"--checkpoint={name}")
    shutil.copytree(
        STYLES / "saved_model_of_examples" / "1",
        "served",
        ignore=shutil.ignore_patterns("variables"),
    )
    assert "its weights are missing" in refusal("summary", "--checkpoint=served")
    with pytest.raises(LenetError, match="`recipe` is for a checkpoint"):
        tf_lenet.load(STYLES / "frozen_with_a_flag", recipe="blog")


def test_a_model_file_is_an_input_that_no_output_replaces(refusal):
    shutil.copytree(STYLES / "saved_model_of_examples" / "1", "served")
    flags = ["--checkpoint=served", "--format=saved_model", "--output=served", "--force"]
    assert "is an input" in refusal("export", *flags)


def test_summary_shows_settings_and_the_original_names(cli):
    flag = f"--checkpoint={REPORTS / 'estimator_dropout_0_4'}"
    lines = {
        line.split()[0]: " ".join(line.split()) for line in cli("summary", flag).out.splitlines()
    }
    assert "c/Conv2D (c/kernel, c/bias) conv 5x5, stride 1, valid, relu" in lines["conv1"]
    assert "dropout rate 0.4" in lines["dropout1"]
    assert "Originally" not in cli("summary", "--recipe=blog").out
