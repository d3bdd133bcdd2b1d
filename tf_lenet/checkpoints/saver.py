"""Saver checkpoints to arrays by name. writer.py goes the other way.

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
from tf_lenet.checkpoints.record import RunRecord, digest
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.disk.writing import write_files
from tf_lenet.errors import LenetError
from tf_lenet.maths.update_rules import fresh_slots

# Our .meta names the .index that it was saved with, so that one left behind can be recognised.
META_TAG = "tf_lenet index "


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


def read_variables(saved: VerifiedCheckpoint) -> Arrays:
    """Every variable, by its name in the checkpoint. TensorFlow verifies each one's checksum."""
    with private_prefix() as prefix:
        write_files(prefix.parent, {prefix.name + key: data for key, data in saved.files.items()})
        try:
            # The old format's shards are opened by a pattern.
            old_shards = (
                any(suffix.startswith("-") for suffix in saved.files)
                and ".index" not in saved.files
            )
            reader = tf.train.NewCheckpointReader(
                f"{prefix}-?????-of-?????" if old_shards else str(prefix)
            )
            # A checkpoint may also hold text, or the state of an input pipeline.
            dtypes = reader.get_variable_to_dtype_map()
            names = [
                name for name, dtype in dtypes.items() if dtype.is_floating or dtype.is_integer
            ]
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
        "step": np.array(record.optimizer_steps, np.int64)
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
def private_prefix() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "checkpoint.ckpt")
