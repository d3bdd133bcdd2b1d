"""Saver checkpoints to and from arrays by name.

TensorFlow takes every path as a glob, and its saves are not atomic. So it only ever sees a private
temporary folder, and the files pass in and out of that as bytes.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.file_names import files_of
from tf_lenet.checkpoints.record import RunRecord, digest
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.disk.writing import Files, write_files
from tf_lenet.errors import LenetError
from tf_lenet.maths.update_rules import fresh_slots
from tf_lenet.v1.graph import LeNetGraph
from tf_lenet.v1.session import new_session

# Our .meta names the .index that it was saved with, so that one left behind can be recognised.
META_TAG = "tf_lenet index "
# TensorFlow 2 puts these attributes on matrix products in gradients. 1.15 rejects them.
GRADIENT_HINTS = {"grad_a", "grad_b", "grad_x", "grad_y"}


def saved_names(architecture: Architecture, recipe: Recipe) -> dict[str, str]:
    """Each part of a run's state, and its name in a checkpoint: Variable, Variable_1/Adam, ..."""
    names = {
        weight.name: f"Variable_{index}" if index else "Variable"
        for index, weight in enumerate(architecture.weights)
    }
    for key in fresh_slots(architecture, recipe.optimizer).keys() - {"step"}:
        weight, slot = key.split("/")
        names[key] = f"{names[weight]}/{slot}"
    return names


class CheckpointWriter:
    """Writes a run's state through a Saver on the plain graph, as the blog's script does."""

    def __init__(self, recipe: Recipe, architecture: Architecture) -> None:
        self._optimizer = recipe.optimizer
        self._names = saved_names(architecture, recipe)
        self._graph = LeNetGraph(recipe, architecture)
        with self._graph.as_default():
            self._variables = {variable.op.name: variable for variable in tf.global_variables()}
            slots = fresh_slots(architecture, recipe.optimizer)
            for key, name in sorted(self._names.items()):
                if name not in self._variables:  # A slot of an optimiser that the graph lacks.
                    zeros = tf.zeros(slots[key].shape)
                    self._variables[name] = tf.Variable(zeros, False, name=name, use_resource=False)
            self._saver = tf.train.Saver(max_to_keep=None)
            # Attributes at their defaults are left out, since 1.15 rejects any it does not know.
            self._meta = self._saver.export_meta_graph(strip_default_attrs=True, clear_devices=True)
        for node in self._meta.graph_def.node:
            for key in GRADIENT_HINTS & set(node.attr):
                del node.attr[key]

    def files(self, state: Arrays) -> Files:
        """The checkpoint's files, by suffix."""
        values = {name: state[key] for key, name in self._names.items()}
        # TensorFlow 1's Adam stores no step count, but each beta to the power of the next step.
        for name, beta in ("beta1", self._optimizer.beta1), ("beta2", self._optimizer.beta2):
            values[f"{name}_power"] = np.array(beta ** (state["step"] + 1), np.float32)
        # An initializer assigns its second input to its variable. Feeding that input sets the
        # variable without adding an op to the graph.
        feeds = {v.initializer.inputs[1]: values[name] for name, v in self._variables.items()}
        with new_session(self._graph, "cpu") as session, _private_prefix() as prefix:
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


def read_variables(saved: VerifiedCheckpoint) -> Arrays:
    """Every variable, by its name in the checkpoint. TensorFlow verifies each one's checksum."""
    with _private_prefix() as prefix:
        write_files(prefix.parent, {prefix.name + key: data for key, data in saved.files.items()})
        try:
            reader = tf.train.NewCheckpointReader(str(prefix))
            names = reader.get_variable_to_shape_map()
            variables = {name: np.asarray(reader.get_tensor(name)) for name in sorted(names)}
        except (tf.OpError, RuntimeError, IndexError, ValueError) as error:
            cause = str(error).replace(str(prefix), saved.prefix.name).split(";")[0].splitlines()[0]
            raise LenetError(f"{saved.prefix} is damaged or cut short: {cause}") from None
    if not variables:
        raise LenetError(f"{saved.prefix} is damaged: it lists no variables.")
    return variables


def read_state(saved: VerifiedCheckpoint, record: RunRecord) -> Arrays:
    """The weights, the optimiser's slots and the step of one of our own checkpoints."""
    variables, architecture = read_variables(saved), record.architecture
    names = saved_names(architecture, record.settings)
    if not set(names.values()) <= set(variables) or any(
        variables[names[weight.name]].shape != weight.shape for weight in architecture.weights
    ):
        raise LenetError(f"The run record beside {saved.prefix} does not describe its weights.")
    return {key: variables[name] for key, name in names.items()} | {
        "step": np.array(record.steps, np.int64)
    }


def read_meta_graph(saved: VerifiedCheckpoint) -> tf.MetaGraphDef | None:
    """None if there is none, or if it is ours and another checkpoint was copied in beside it."""
    if ".meta" not in saved.files:
        return None
    meta = tf.MetaGraphDef()
    with contextlib.suppress(DecodeError):
        meta.ParseFromString(saved.files[".meta"])
        if meta.graph_def.node:
            tag = meta.meta_info_def.meta_graph_version
            own_tag = META_TAG + digest(saved.files.get(".index", b""))
            return None if tag.startswith(META_TAG) and tag != own_tag else meta
    raise LenetError(f"{saved.prefix}.meta is damaged or cut short: it holds no readable graph.")


@contextlib.contextmanager
def _private_prefix() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "checkpoint.ckpt")
