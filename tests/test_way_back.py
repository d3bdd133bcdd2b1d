"""Our checkpoints in TensorFlow 1."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import ENGINES, REFERENCE, ROOT, mnist, run_process

import tf_lenet

PREFIX = "checkpoints/LeNet-5.ckpt"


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


@pytest.mark.skipif(
    "TF1_PYTHON" not in os.environ, reason="set TF1_PYTHON: see docs/checkpoints.md"
)
@pytest.mark.parametrize("engine", ENGINES)
def test_real_tensorflow_1_restores_it(engine):
    model = tf_lenet.train(engine=engine, steps=100, report=None)
    np.save("x.npy", mnist().test_images.reshape(-1, 784) * np.float32(1 / 255))
    done = run_process([os.environ["TF1_PYTHON"], ROOT / "tests" / "restore_in_tf1.py", PREFIX])
    assert done.returncode == 0, done.stderr
    ours = model.logits(mnist().test_images)
    for way in "by_saver", "by_meta":
        assert np.abs(np.load(f"{way}.npy") - ours).max() < 5e-5
        assert np.array_equal(np.load(f"{way}.npy").argmax(1), ours.argmax(1))
