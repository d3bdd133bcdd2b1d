"""The Keras twin. It shares no layer code with the v1 engine, or parity would prove nothing.

Keras is loaded when one of these names is first used.
"""

from typing import TYPE_CHECKING

from tf_lenet.lazy import lazy_names

if TYPE_CHECKING:
    from tf_lenet.twin import lecun_layers
    from tf_lenet.twin.engine import KerasEngine
    from tf_lenet.twin.model import build_model, build_twin

__all__ = ["KerasEngine", "build_model", "build_twin", "lecun_layers"]
__getattr__ = lazy_names(
    __name__,
    {
        "KerasEngine": "engine",
        "build_model": "model",
        "build_twin": "model",
        "lecun_layers": "lecun_layers",
    },
)
