"""Arrays by name to the files of a Saver checkpoint."""

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.file_names import files_of
from tf_lenet.checkpoints.record import digest
from tf_lenet.checkpoints.saver import META_TAG, private_prefix, saved_names
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.disk.writing import Files
from tf_lenet.errors import LenetError
from tf_lenet.maths.update_rules import fresh_slots
from tf_lenet.v1.graph import LeNetGraph
from tf_lenet.v1.session import new_session


class GraphSaver:
    """A Saver on every variable of a graph, which is given their values and gives bytes."""

    def __init__(self, graph: tf.Graph) -> None:
        self._graph = graph
        with graph.as_default():
            self._variables = {variable.op.name: variable for variable in tf.global_variables()}
            self._saver = tf.train.Saver(max_to_keep=None)
            self._meta = self._saver.export_meta_graph(clear_devices=True)

    @property
    def graph_def(self) -> tf.GraphDef:
        return self._meta.graph_def

    def files(self, values: Arrays) -> Files:
        """The checkpoint's files, by suffix, from the values by their variables' names."""
        # An initializer assigns its second input to its variable. Feeding that input sets the
        # variable without adding an op to the graph.
        feeds = {v.initializer.inputs[1]: values[name] for name, v in self._variables.items()}
        with new_session(self._graph, "cpu") as session, private_prefix() as prefix:
            session.run([variable.initializer for variable in self._variables.values()], feeds)
            try:
                self._saver.save(session, str(prefix), write_meta_graph=False, write_state=False)
            except tf.OpError as error:
                raise LenetError(
                    f"Cannot write in {prefix.parent.parent}: {error.message}"
                ) from None
            files = {suffix: path.read_bytes() for suffix, path in files_of(prefix).items()}
        self._meta.meta_info_def.meta_graph_version = META_TAG + digest(files[".index"])
        return files | {".meta": self._meta.SerializeToString(deterministic=True)}


class CheckpointWriter:
    """Writes a run's state through a Saver on the plain graph, as the blog's script does."""

    def __init__(self, recipe: Recipe, architecture: Architecture) -> None:
        self._optimizer = recipe.optimizer
        self._names = saved_names(architecture, recipe)
        graph = LeNetGraph(recipe, architecture)
        with graph.as_default():
            present = {variable.op.name for variable in tf.global_variables()}
            slots = fresh_slots(architecture, recipe.optimizer)
            for key, name in sorted(self._names.items()):
                if name not in present:  # A slot of an optimiser that the graph lacks.
                    tf.Variable(tf.zeros(slots[key].shape), False, name=name, use_resource=False)
        self.saver = GraphSaver(graph)

    def files(self, state: Arrays) -> Files:
        """The checkpoint's files, by suffix."""
        values = {name: state[key] for key, name in self._names.items()}
        # TensorFlow 1's Adam stores no step count, but each beta to the power of the next step.
        for name, beta in ("beta1", self._optimizer.beta1), ("beta2", self._optimizer.beta2):
            values[f"{name}_power"] = np.array(beta ** (state["step"] + 1), np.float32)
        return self.saver.files(values)
