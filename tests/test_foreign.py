"""Checkpoints with no run record."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import ENGINES, LEGACY, PICTURES, REFERENCE, mnist

import tf_lenet
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import parse_pixels

STYLES = ["padded_to_32", "notebook_cell_run_twice", "tf_layers_with_step", "single_file_v1_format"]
PADDED = LEGACY / "padded_to_32"
IMAGES = mnist().test_images[:8]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("style", STYLES)
def test_public_styles_give_their_own_logits(style, engine):
    expected = np.load(LEGACY / style / "expected.npz")
    model = tf_lenet.load(LEGACY / style, engine=engine)
    assert np.abs(model.logits(mnist().test_images[:200]) - expected["logits"]).max() <= 1e-4
    assert (
        model.evaluate(mnist().test_images, mnist().test_labels)["correct"]
        == expected["test_correct"]
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_batch_norm_and_dropout_under_a_training_flag(engine):
    # By TensorFlow 1.15.5: fused and unfused tf.layers batch norm, with an epsilon of 1e-5.
    folder = LEGACY / "training_flag"
    logits = tf_lenet.load(folder, engine=engine).logits(IMAGES)
    assert np.abs(logits - np.load(folder / "expected.npz")["logits"]).max() <= 1e-4


def test_an_op_that_we_lack_is_named(refusal):
    assert "op LRN" in refusal("evaluate", f"--checkpoint={LEGACY / 'unsupported_op'}")


def test_with_no_meta_it_asks_for_a_recipe_and_names_those_that_fit(cli, refusal):
    shutil.copytree(REFERENCE / "Model", "checkpoints", ignore=shutil.ignore_patterns("*.meta"))
    assert "Give --recipe. These recipes have its shapes: best, blog, fast" in refusal("evaluate")
    assert "best, blog, fast" in refusal("evaluate", "--recipe=tutorial")
    assert cli("evaluate", "--recipe=blog", "--json").json["correct"] == 9773


def test_a_recipe_that_the_graph_contradicts_is_refused(refusal):
    Path("own.toml").write_text('extends = "blog"\nlayers.pool1.type = "average_pool"')
    assert "differs from its own graph" in refusal(
        "evaluate", f"--checkpoint={REFERENCE}", "--recipe=own.toml"
    )


def test_our_own_files_open_without_their_record(tiny, refusal):
    model = tf_lenet.train("lecun1998", data_dir=tiny["data_dir"], steps=2, report=None)
    assert "only for checkpoints without one" in refusal("evaluate", "--pixels=0..255")
    Path("checkpoints/run.json").unlink()
    assert np.array_equal(tf_lenet.load(recipe="lecun1998").logits(IMAGES), model.logits(IMAGES))


@pytest.mark.parametrize(
    ("text", "black", "white"),
    [
        ("0..1", 0, 1),
        ("-1..1", -1, 1),
        ("0..255", 0, 255),
        ("0.5,0.25", -2, 2),
        ("127.5,127.5", -1, 1),
    ],
)
def test_pixel_scalings(text, black, white):
    _, scale, offset = parse_pixels(text)
    assert (offset, scale + offset) == pytest.approx((black, white))


@pytest.mark.parametrize("text", ["255", "1..1", "0,0", "a..b", "nan,1"])
def test_bad_pixel_scalings(text):
    with pytest.raises(LenetError, match="`pixels` must be like"):
        parse_pixels(text)


def test_export_bakes_in_no_guess(cli):
    padded = np.pad(IMAGES / np.float32(255), [(0, 0), (2, 2), (2, 2), (0, 0)])
    cli("export", f"--checkpoint={PADDED}", "--output=plain.keras")
    plain = keras.saving.load_model("plain.keras")
    expected = tf.nn.softmax(np.load(PADDED / "expected.npz")["logits"][:8])
    np.testing.assert_allclose(plain(padded), expected, atol=1e-5)

    cli("export", f"--checkpoint={PADDED}", "--output=told.keras", "--pixels=-1..1")
    told = keras.saving.load_model("told.keras")
    np.testing.assert_allclose(told(IMAGES / np.float32(255)), plain(2 * padded - 1), atol=1e-5)


def test_predict_stops_where_the_model_plainly_fails_on_mnist(cli, refusal):
    arguments = ["predict", f"--checkpoint={PADDED}", PICTURES / "readable" / "2_ordinary.png"]
    assert ": 2 (" in cli(*arguments).out
    error = refusal(*arguments, "--pixels=1..0")
    assert "--pixels" in error
    assert "--dataset" in error


def variable(*shape):
    values = np.random.default_rng(len(tf.global_variables())).normal(0, 0.3, shape)
    return tf.Variable(values.astype(np.float32), use_resource=False)


def dense(h, units=10):
    h = tf.reshape(h, [-1, int(np.prod(h.shape[1:]))])
    return tf.matmul(h, variable(h.shape[1], units)) + variable(units)


def conv(h):
    return tf.nn.conv2d(h, variable(5, 5, h.shape[3], 3), [1, 2, 2, 1], "SAME") + variable(3)


def save(
    network, shape=(None, 28, 28, 1), saver=dict, train=None, score=tf.nn.softmax, dtype=tf.float32
):
    """Saves a script's graph as `model`, and returns its logits for IMAGES with dropout off."""
    with tf.Graph().as_default(), tf.Session() as session:
        x, keep = tf.placeholder(dtype, shape), tf.placeholder(tf.float32)
        logits = network(x, keep)
        score(logits)
        step = train and train.minimize(tf.reduce_sum(logits))
        session.run(tf.global_variables_initializer())
        pixels = IMAGES if dtype.is_integer else IMAGES / 255
        feed = {x: np.resize(pixels, [8, *(shape or (0, 784))[1:]]), keep: 1}
        session.run(step or [], feed)
        tf.train.Saver(**saver()).save(session, "./model")
        return session.run(logits, feed)


def old_dropout(h, keep):
    dropped = tf.div(h, keep) * tf.floor(keep + tf.random_uniform(tf.shape(h)))
    dropped.set_shape(h.shape)
    return dropped


def swapping_saver():
    """Leaves a Saver in the graph that restores other values, as one for moving averages does."""
    names = {f"{v.op.name}/Average": v for v in tf.global_variables()}
    tf.train.Saver(names)
    return {}


def own_softmax(logits):
    return tf.argmax((e := tf.exp(logits)) / tf.reduce_sum(e, 1, keepdims=True), 1)


def sigmoid_loss(logits):
    tf.argmax(tf.sigmoid(logits), 1)
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.ones_like(logits), logits=logits)


SCRIPTS = {
    "two savers": (lambda x, _: dense(conv(x)), {"saver": swapping_saver}),
    "own softmax": (lambda x, _: dense(conv(x)), {"score": own_softmax}),
    "sigmoid loss": (lambda x, _: dense(conv(x)), {"score": sigmoid_loss}),
    "squared error": (
        lambda x, _: tf.sigmoid(dense(conv(x)) * variable(10) + variable(10)),
        {"score": tf.square},
    ),
    "global pooling": (lambda x, _: dense(tf.reduce_mean(tf.tanh(conv(x)), [1, 2])), {}),
    "no channel axis": (lambda x, _: dense(conv(x[..., None])), {"shape": (None, 28, 28)}),
    "bytes": (lambda x, _: dense(conv(tf.cast(x, tf.float32) / 255)), {"dtype": tf.uint8}),
    "old dropout": (lambda x, keep: dense(old_dropout(tf.tanh(conv(x)), keep)), {}),
    "fixed batch": (
        lambda x, _: dense(tf.reshape(tf.sigmoid(conv(x)), [8, -1])),
        {"shape": (8, 28, 28, 1)},
    ),
    "no stated shape": (lambda x, _: dense(conv(tf.reshape(x, [-1, 28, 28, 1]))), {"shape": None}),
    "no convolution": (lambda x, _: dense(tf.nn.relu(dense(x, 16))), {"shape": (None, 784)}),
    "scaling inside": (lambda x, _: dense(1.7159 * tf.tanh(conv((x - 0.5) / 0.3) * (2 / 3))), {}),
    "own leaky relu": (lambda x, _: dense(tf.maximum(0.1 * (h := conv(x)), h)), {}),
    "activated logits": (lambda x, _: tf.nn.relu(dense(conv(x))), {}),
    "all convolutions": (
        lambda x, _: tf.squeeze(tf.nn.conv2d(conv(x), variable(14, 14, 3, 10), 1, "VALID"), [1, 2]),
        {},
    ),
    "renamed by the saver": (
        lambda x, _: dense(conv(x)),
        {
            "saver": lambda: {
                "var_list": {f"p{9 - i}": v for i, v in enumerate(tf.global_variables())}
            }
        },
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_other_ways_to_write_a_chain(name):
    network, settings = SCRIPTS[name]
    expected = save(network, **settings)
    np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)


REFUSED = {
    "op Mean": lambda x, _: dense(tf.reduce_mean(conv(x), 3)),
    "differs from its own graph": lambda x, _: dense(
        tf.pad(conv(x), [(0, 0), (2, 0), (2, 0), (0, 0)])
    ),
    "with a number for each pixel": lambda x, _: dense(conv(x - variable(28, 28, 1))),
    "a single output": lambda x, _: dense(conv(x), 1),
    "joins several branches": lambda x, _: dense((h := conv(x)) + tf.tanh(h)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_no_chain_of_ours_is_refused(refusal, message):
    save(REFUSED[message])
    assert message in refusal("evaluate", "--checkpoint=model")


def test_a_graph_cannot_make_us_touch_files(refusal, tmp_path):
    def writes(x, _):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "x")]):
            return dense(conv(x))

    expected = save(writes)
    Path("written").unlink()
    np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)
    assert not Path("written").exists()

    def reads(x, _):
        number = tf.strings.to_number(tf.io.read_file("number"))
        return dense(conv(x) * tf.reshape(number, []))

    Path("number").write_text("2")
    save(reads)
    assert "op StringToNumber" in refusal("evaluate", "--checkpoint=model")


def test_two_copies_on_one_placeholder(refusal):
    def twice(x, _):
        tf.nn.softmax(dense(conv(x)))
        return dense(conv(x))

    for optimizer in tf.train.AdamOptimizer(), tf.train.GradientDescentOptimizer(1e-4):
        expected = save(twice, train=optimizer)
        np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)

    expected = save(twice)
    assert "--copy=2" in refusal("evaluate", "--checkpoint=model")
    np.testing.assert_allclose(tf_lenet.load("model", copy=2).logits(IMAGES), expected, atol=1e-4)


def test_any_optimisers_slots_tell_which_copy_was_trained():
    def twice(x, _):
        first, second = dense(conv(x)), dense(conv(x))
        tf.train.MomentumOptimizer(1e-4, 0.9).minimize(tf.reduce_sum(second))  # Never run.
        return first

    expected = save(twice, train=tf.train.MomentumOptimizer(1e-4, 0.9))
    np.testing.assert_allclose(tf_lenet.load("model").logits(IMAGES), expected, atol=1e-4)


def test_a_recipe_takes_its_sizes_and_preparation_from_the_graph():
    Path("own.toml").write_text("""steps = 1
    layers = [
      { name = "pad", type = "pad", size = 12 },
      { name = "conv", type = "conv", filters = 3, kernel = 5, stride = 2, padding = "same" },
      { name = "flatten", type = "flatten" },
      { name = "out", type = "dense" },
    ]""")
    margins = [(0, 0), (1, 1), (1, 1), (0, 0)]
    expected = save(lambda x, _: dense(conv(tf.pad(x, margins)), 4), shape=(None, 10, 10, 1))
    model = tf_lenet.load("model", recipe="own.toml", dataset="none")
    np.testing.assert_allclose(
        model.logits(np.resize(IMAGES / 255, (8, 10, 10, 1))), expected, atol=1e-4
    )


def test_a_flipped_bit_in_the_graph_is_refused_or_changes_nothing():
    expected = save(lambda x, _: dense(tf.nn.relu(conv(x))))
    whole, random = Path("model.meta").read_bytes(), np.random.default_rng(0)
    refused = 0
    for place in random.integers(len(whole), size=30):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << random.integers(8)
        Path("model.meta").write_bytes(damaged)
        try:
            model = tf_lenet.load("model", dataset="none")
        except LenetError:
            refused += 1
        else:
            np.testing.assert_allclose(model.logits(IMAGES / 255), expected, atol=1e-4)
    assert 0 < refused < 30  # Much of the file is about saving, and has no part in the logits.


def test_damage_that_would_shorten_the_network_or_fill_the_memory():
    def damage(change):
        save(lambda x, _: dense(tf.tanh(dense(tf.pad(x, [(0, 0), (2, 2), (2, 2), (0, 0)])))))
        meta = tf.MetaGraphDef.FromString(Path("model.meta").read_bytes())
        change({node.name: node for node in meta.graph_def.node})
        Path("model.meta").write_bytes(meta.SerializeToString())

    damage(lambda nodes: nodes["Tanh"].ClearField("input"))
    with pytest.raises(LenetError, match="damaged"):
        tf_lenet.load("model")

    huge = tf.make_tensor_proto([(0, 0), (2, 2 + 2**30), (2, 2), (0, 0)])
    damage(lambda nodes: nodes["Pad/paddings"].attr["value"].tensor.CopyFrom(huge))
    with pytest.raises(LenetError, match="too many values"):
        tf_lenet.load("model")


def test_a_model_of_other_data(cli, refusal):
    save(lambda x, _: dense(tf.nn.relu(conv(x)), 4), shape=(None, 16, 20, 3))
    assert "--dataset=none" in refusal("evaluate", "--checkpoint=model")
    flags = ["--checkpoint=model", "--dataset=none"]
    picture = PICTURES / "readable" / "2_ordinary.png"
    assert "needs data" in refusal("evaluate", *flags)
    assert cli("parity", *flags, "--json").json["ok"]
    assert cli("predict", *flags, picture, "--json").json["text"] in {"0", "1", "2", "3"}
    assert cli("plot", *flags, f"--image={picture}").out.split() == [
        "plots/filters.png",
        "plots/feature_maps.png",
    ]
    assert cli("summary", "--checkpoint=model", "--json").json["parameters"] == 228 + 964
