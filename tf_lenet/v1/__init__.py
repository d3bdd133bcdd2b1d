"""The TensorFlow 1 engine: placeholders and a Session."""

from tf_lenet.v1.graph import LeNetGraph, build_graph

__all__ = ["LeNetGraph", "build_graph"]
