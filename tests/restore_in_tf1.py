"""Run by test_way_back.py under TensorFlow 1.15, on checkpoints' folders.

It saves the logits of x.npy in each, restored through the .meta and through a Saver of its own.
"""

import sys

import numpy as np
import tensorflow as tf

assert tf.__version__.startswith("1.15")
images = np.load("x.npy")


def variables(*shape):
    return tf.Variable(tf.zeros(shape)), tf.Variable(tf.zeros(shape[-1:]))


def blog():
    h = tf.reshape(tf.placeholder(tf.float32, [None, 784], name="x"), [-1, 28, 28, 1])
    tf.placeholder(tf.float32, name="keep_prob")
    for shape in (5, 5, 1, 6), (5, 5, 6, 16):
        w, b = variables(*shape)
        h = tf.nn.relu(tf.nn.conv2d(h, w, [1, 1, 1, 1], "SAME") + b)
        h = tf.nn.max_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    h = tf.reshape(h, [-1, 784])
    for shape in (784, 120), (120, 84), (84, 10):
        w, b = variables(*shape)
        logits = tf.matmul(h, w) + b
        h = tf.nn.relu(logits)
    return tf.identity(logits, name="logits")


feed = {"x:0": images, "keep_prob:0": 1}
for folder in sys.argv[1:]:
    prefix, trains = tf.train.latest_checkpoint(folder), not folder.startswith("export")

    with tf.Graph().as_default(), tf.Session() as session:
        if folder == "export_of_all":  # No script here describes that network.
            tf.train.import_meta_graph(prefix + ".meta")
        else:
            logits = blog()
        if trains:  # So the Saver wants Adam's slots too.
            tf.train.AdamOptimizer().minimize(tf.reduce_sum(logits))
        tf.train.Saver().restore(session, prefix)
        np.save(folder + "/by_saver.npy", session.run("logits:0", feed))

    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        np.save(folder + "/by_meta.npy", session.run("logits:0", feed))
        dropping = {"x:0": images[:10], "keep_prob:0": 0.5}
        session.run("probabilities:0", dropping)
        if trains:
            session.run("train_step", {**dropping, "y:0": np.eye(10)})
