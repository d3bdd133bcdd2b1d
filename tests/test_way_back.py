"""Our checkpoints in TensorFlow 1."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import ENGINES, REFERENCE, ROOT, mnist, run_process
from test_export_networks import every_layer, network

import tf_lenet
from tf_lenet.export.exporting import Export

PREFIX = "checkpoints/LeNet-5.ckpt"
IMAGES = mnist().test_images[:1000] * np.float32(1 / 255)
FLAT = IMAGES.reshape(-1, 784)


@pytest.mark.parametrize("engine", ENGINES)
def test_names_and_shapes_are_the_blogs_and_the_meta_is_the_plain_graph(engine):
    model = tf_lenet.train(engine=engine, steps=3, report=None)
    blogs = str(REFERENCE / "Model" / "LeNet-5.ckpt")
    assert tf.train.list_variables(PREFIX) == tf.train.list_variables(blogs)
    assert tf.train.load_variable(PREFIX, "beta1_power") == pytest.approx(0.9**4)

    shutil.move("checkpoints", "moved")
    images = mnist().test_images[:50]
    with tf.Graph().as_default() as graph, tf.Session() as session:
        prefix = tf.train.latest_checkpoint("moved")
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        feed = {"x:0": images.reshape(50, 784) / 255, "keep_prob:0": 1}
        feed["y:0"] = np.eye(10)[mnist().test_labels[:50]]
        probabilities, accuracy, loss = session.run(
            ["probabilities:0", "accuracy:0", "loss:0"], feed
        )
        session.run(["logits:0", "train_step"], feed)
    scores = model.evaluate(images, mnist().test_labels[:50])
    assert np.abs(probabilities - model.predict(images)).max() < 1e-5
    assert (accuracy, loss) == pytest.approx((scores["accuracy"], 50 * scores["loss"]), rel=1e-5)
    types = [op.type for op in graph.get_operations()]
    assert (types.count("Conv2D"), types.count("Placeholder")) == (2, 3)
    assert "VarHandleOp" not in types  # TensorFlow 1.15 would reject it, and these attributes.
    meta = tf.MetaGraphDef.FromString(Path(f"{prefix}.meta").read_bytes())
    assert not any("grad_a" in node.attr for node in meta.graph_def.node)


def train_with_ones_own_saver(prefix):
    """As docs/python.md does. Returns the logits of IMAGES."""
    graph = tf_lenet.v1.build_graph()
    with tf.Session(graph=graph) as session:
        session.run(graph.init)
        session.run(graph.train_step, {graph.x: FLAT[:10], graph.y: np.eye(10), graph.keep_prob: 1})
        tf.train.Saver().save(session, prefix)
        return session.run(graph.logits, {graph.x: FLAT, graph.keep_prob: 1})


def test_ones_own_saver_writes_no_attribute_that_tensorflow_1_rejects():
    train_with_ones_own_saver("Model/LeNet-5.ckpt")
    meta = tf.MetaGraphDef.FromString(Path("Model/LeNet-5.ckpt.meta").read_bytes())
    attributes = {(node.op, key) for node in meta.graph_def.node for key in node.attr}
    assert ("MatMul", "transpose_a") in attributes
    assert not {("MatMul", "grad_a"), ("MaxPool", "explicit_paddings")} & attributes


def test_an_exported_dropout_has_its_own_rate():
    dropouts = [{"type": "dropout", "keep_prob": share} for share in (0.75, 0.4)]
    model = network({"type": "flatten"}, dropouts[0], {"type": "dense", "units": 9}, dropouts[1])
    Export("checkpoint", "out", force=False).write(model)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph("out/LeNet-5.ckpt.meta")
        shares = ["n1_keep_prob:0", "n3_keep_prob:0"]
        assert session.run(shares, {"keep_prob:0": 0.5}) == pytest.approx([0.75, 0.4])
        assert session.run(shares, {"keep_prob:0": 1}) == [1, 1]
    read = tf_lenet.load("out", dataset="none").architecture.layers
    assert [layer.keep_prob for layer in read if layer.type == "dropout"] == [0.75, 0.4]


def test_an_exported_checkpoint_is_read_back():
    model = every_layer(rbf=False)
    Export("checkpoint", "out[1]", force=False).write(model)
    read = tf_lenet.load("out[1]", dataset="none")
    np.testing.assert_allclose(read.logits(IMAGES), model.logits(IMAGES), atol=2e-5)


@pytest.mark.skipif(
    "TF1_PYTHON" not in os.environ, reason="set TF1_PYTHON: see docs/checkpoints.md"
)
def test_real_tensorflow_1_restores_it():
    expected = {"own_saver": train_with_ones_own_saver("own_saver/LeNet-5.ckpt")}
    for engine in ENGINES:
        model = tf_lenet.train(engine=engine, steps=100, checkpoint_dir=engine, report=None)
        expected[engine] = model.logits(IMAGES)
    for folder, exported in {"export_of_blog": model, "export_of_all": every_layer()}.items():
        Export("checkpoint", folder, force=False).write(exported)
        expected[folder] = exported.logits(IMAGES)

    np.save("x.npy", FLAT)
    done = run_process([os.environ["TF1_PYTHON"], ROOT / "tests" / "restore_in_tf1.py", *expected])
    assert done.returncode == 0, done.stderr
    for folder, ours in expected.items():
        for way in "by_saver", "by_meta":
            theirs = np.load(f"{folder}/{way}.npy")
            np.testing.assert_allclose(theirs, ours, atol=5e-5, rtol=2e-6, err_msg=folder)
