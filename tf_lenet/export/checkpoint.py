"""Any network as a Saver checkpoint that TensorFlow 1.15 restores."""

from collections.abc import Callable
from pathlib import Path

import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array
from tf_lenet.checkpoints.file_names import PREFIX, STATE_FILE
from tf_lenet.checkpoints.state_file import state_text
from tf_lenet.checkpoints.writer import GraphSaver
from tf_lenet.descriptions.layers import Dropout
from tf_lenet.descriptions.recipe import Initialisation
from tf_lenet.disk.writing import create_folder
from tf_lenet.export.trained import Trained
from tf_lenet.v1.graph import NetworkGraph
from tf_lenet.v1.session import new_session


class _ExportedGraph(NetworkGraph):
    def kept_by(self, dropout: Dropout) -> tf.Tensor:
        """With no recipe beside it, the graph states each rate. `keep_prob` only turns them on."""
        training = self.keep_prob < 1
        # This is TensorFlow 1's tf.cond. Today's is made of functions, which old tools cannot read.
        everything, _ = tf.raw_ops.Switch(data=1.0, pred=training)
        _, share = tf.raw_ops.Switch(data=float(dropout.keep_prob), pred=training)
        return tf.raw_ops.Merge(inputs=[everything, share], name=f"{dropout.name}_keep_prob").output


def write_checkpoint(model: Trained, folder: Path) -> None:
    graph, state = _ExportedGraph(model.architecture, Initialisation()), model.engine.get_state()
    values = {variable.op.name: state[name] for name, variable in graph.weights.items()}
    files = {PREFIX + suffix: data for suffix, data in GraphSaver(graph).files(values).items()}
    create_folder(folder, files | {STATE_FILE: state_text(PREFIX)})


def open_checkpoint(folder: Path) -> Callable[[Array], Array]:
    """Restores it as an old script would, from its files alone."""

    def run(images: Array) -> Array:
        with tf.Graph().as_default() as graph, new_session(graph, "cpu") as session:
            prefix = tf.train.latest_checkpoint(str(folder))
            tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
            feed = {"x:0": images.reshape(len(images), -1), "keep_prob:0": 1}
            return session.run("probabilities:0", feed)

    return run
