"""Run by test_way_back.py under TensorFlow 1.15. Saves the logits of x.npy, restored two ways."""

import sys

import numpy as np
import tensorflow as tf

assert tf.__version__.startswith("1.15")
prefix, images = sys.argv[1], np.load("x.npy")


def variables(*shape):
    return tf.Variable(tf.zeros(shape)), tf.Variable(tf.zeros(shape[-1:]))


with tf.Graph().as_default(), tf.Session() as session:
    x = tf.placeholder(tf.float32, [None, 784])
    h = tf.reshape(x, [-1, 28, 28, 1])
    for shape in (5, 5, 1, 6), (5, 5, 6, 16):
        w, b = variables(*shape)
        h = tf.nn.relu(tf.nn.conv2d(h, w, [1, 1, 1, 1], "SAME") + b)
        h = tf.nn.max_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    h = tf.reshape(h, [-1, 784])
    for shape in (784, 120), (120, 84), (84, 10):
        w, b = variables(*shape)
        logits = tf.matmul(h, w) + b
        h = tf.nn.relu(logits)
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(logits))  # So the Saver wants its slots too.
    tf.train.Saver().restore(session, prefix)
    np.save("by_saver.npy", session.run(logits, {x: images}))

with tf.Graph().as_default(), tf.Session() as session:
    tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
    np.save("by_meta.npy", session.run("logits:0", {"x:0": images, "keep_prob:0": 1}))
    session.run("train_step", {"x:0": images[:10], "y:0": np.eye(10), "keep_prob:0": 0.5})
