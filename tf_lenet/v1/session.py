"""Sessions that keep to the process's settings, and a quick way to run them."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.eager import context

from tf_lenet.arrays import Array
from tf_lenet.devices import Device


def new_session(graph: tf.Graph, device: Device) -> tf.Session:
    # Start from what a Session with no config would use: the threads, GPUs and memory growth that
    # were set through tf.config. The first Session fixes these for the whole process.
    config = context.context().config
    config.allow_soft_placement = True
    if device == "cpu":
        config.device_count["GPU"] = 0
    # Grappler takes longer to rewrite these graphs than its rewrites save.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return tf.Session(graph=graph, config=config)


def run_options(own_thread: bool) -> tf.RunOptions:
    """On the caller's own thread, the ops keep to one cache, and wait for no training's towers."""
    return tf.RunOptions(inter_op_thread_pool=-1 if own_thread else 0)


def quick_run(
    session: tf.Session, fetch: tf.Tensor, feed: tf.Tensor, own_thread: bool
) -> Callable[[Array], Array]:
    """`session.run` without its Python work, which would take a tenth of the time of scoring."""
    options = config_pb2.CallableOptions(
        feed=[feed.name],
        fetch=[fetch.name],
        run_options=run_options(own_thread),
    )
    # The public make_callable falls back to session.run as soon as there is a feed.
    run = session._make_callable_from_options(options)
    return lambda value: run(value)[0]
