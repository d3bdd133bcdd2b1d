"""The TensorFlow 1 engine: placeholders and a Session. Using one of its names loads TensorFlow."""

from typing import TYPE_CHECKING

from tf_lenet.lazy import lazy_names

if TYPE_CHECKING:
    from tf_lenet.v1.engine import V1Engine
    from tf_lenet.v1.graph import LeNetGraph, build_graph

__all__ = ["LeNetGraph", "V1Engine", "build_graph"]
__getattr__ = lazy_names(
    __name__, {"LeNetGraph": "graph", "V1Engine": "engine", "build_graph": "graph"}
)
