"""Sessions that keep to the process's settings."""

import tensorflow.compat.v1 as tf

from tf_lenet.runtime import Device


def new_session(graph: tf.Graph, device: Device) -> tf.Session:
    # The first Session sizes the thread pools of the whole process, and would ignore tf.config.
    config = tf.ConfigProto(
        intra_op_parallelism_threads=tf.config.threading.get_intra_op_parallelism_threads(),
        inter_op_parallelism_threads=tf.config.threading.get_inter_op_parallelism_threads(),
        allow_soft_placement=True,
    )
    if device == "cpu":
        config.device_count["GPU"] = 0
    # Grappler takes longer to rewrite these graphs than its rewrites save.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    return tf.Session(graph=graph, config=config)
