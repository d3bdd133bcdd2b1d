import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import REFERENCE, ROOT, mnist, run_process, started

import tf_lenet

BLOG = ROOT / "examples" / "blog.py"


def test_the_blogs_script_computes_the_same_steps_as_train():
    trained = tf_lenet.train(steps=20, checkpoint_dir=None, report=None)
    fresh, planner = started("v1", steps=20)
    plan, script = planner.plan(0, 20), SimpleNamespace(**runpy.run_path(BLOG))
    with script.graph.as_default():
        variables = dict(zip(trained.weights, tf.trainable_variables(), strict=True))
    (noise,) = (op.outputs[0] for op in script.graph.get_operations() if op.type == "RandomUniform")
    masks = list(plan["keep_dropout"])

    class WithTrainsMasks(tf.Session):
        def run(self, fetches, feed_dict=None):
            if fetches is script.train_step:
                feed_dict = feed_dict | {noise: masks.pop(0)}
            return super().run(fetches, feed_dict)

    with WithTrainsMasks(graph=script.graph) as session:
        session.run(script.initialise)
        session.run([variables[name].assign(fresh.get_state()[name]) for name in variables])
        script.train(session, mnist().train_images, mnist().train_labels, plan["rows"])
        weights = session.run(variables)
    assert not masks
    for name, weight in trained.weights.items():
        assert np.abs(weight - fresh.get_state()[name]).max() > 1e-3, name
        assert np.abs(weight - weights[name]).max() <= 5e-5, name


def test_evaluate_reads_what_the_blogs_script_saves(cli):
    done = run_process([sys.executable, BLOG])
    assert done.returncode == 0, done.stderr
    printed = float(done.stdout.split("Test accuracy: ")[1].split()[0])
    assert printed > 0.96
    scores = cli("evaluate", "--checkpoint=Model", "--json").json
    assert scores["accuracy"] == pytest.approx(printed, abs=1.5e-4)  # Rounding may tip one image.
    blogs = tf.train.list_variables(str(REFERENCE / "Model" / "LeNet-5.ckpt"))
    assert tf.train.list_variables("Model/LeNet-5.ckpt") == blogs
