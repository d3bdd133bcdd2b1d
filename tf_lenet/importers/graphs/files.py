"""The graph and the variables of a frozen .pb file or a SavedModel."""

from pathlib import Path

import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from google.protobuf.message import DecodeError, Message
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.saver import read_variables
from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.saved_graph import VARIABLE_OPS


def read_frozen(path: Path) -> tuple[tf.MetaGraphDef, Arrays]:
    graph_def = _parsed(path, tf.GraphDef())
    if not graph_def.node:
        raise LenetError("it holds no TensorFlow graph")
    if any(node.op in VARIABLE_OPS for node in graph_def.node):
        raise LenetError(
            "its graph was never frozen: it has variables, whose values are not in this file."
            " Give the checkpoint that was saved with it"
        )
    return tf.MetaGraphDef(graph_def=graph_def), {}


def read_saved_model(path: Path) -> tuple[tf.MetaGraphDef, Arrays]:
    """`path` is its saved_model.pb. We parse that ourselves, since loading it would run its ops."""
    metas = _parsed(path, SavedModel()).meta_graphs
    if not metas:
        raise LenetError(f"its {path.name} holds no graph")
    meta = next((meta for meta in metas if "serve" in meta.meta_info_def.tags), metas[0])
    if not any(node.op in VARIABLE_OPS for node in meta.graph_def.node):
        return meta, {}
    if not any((folder := path.parent / "variables").glob("variables*")):
        raise LenetError(f"its weights are missing: they belong in {folder}")
    return meta, read_variables(open_checkpoint(folder / "variables"))


def _parsed(path: Path, message: Message) -> Message:
    try:
        if path.suffix == ".pbtxt":
            return text_format.Parse(path.read_text(), message)
        message.ParseFromString(path.read_bytes())
    except (DecodeError, text_format.ParseError, UnicodeDecodeError):
        raise LenetError(
            f"{path.name} is no TensorFlow graph, or is damaged or cut short"
        ) from None
    return message
