"""Imports that wait for their first use, because they take seconds or belong to an extra.

This keeps --help, `recipes` and every refusal quick, and spares the v1 engine the import of Keras.
"""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


class _Library:
    """Stands for a module, and imports it when one of its attributes is first asked for."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Tools that inspect a module ask for these.
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


tensorflow: Any = _Library("tensorflow")
tensorflow_config: Any = _Library("tensorflow.python.framework.config")
grappler_cluster: Any = _Library("tensorflow.python.grappler.cluster")
keras: Any = _Library("keras")
tensorflow_datasets: Any = _Library("tensorflow_datasets")
tfds_hashing: Any = _Library("tensorflow_datasets.core.hashing")
pillow_heif: Any = _Library("pillow_heif")
distributed: Any = _Library("distributed")
ipython_display: Any = _Library("IPython.display")
onnx: Any = _Library("onnx")
onnxruntime: Any = _Library("onnxruntime")
litert: Any = _Library("ai_edge_litert.interpreter")


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__` (PEP 562). `homes` gives each name's module within the package."""

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{homes[name]}")
        return module if name == homes[name] else getattr(module, name)

    return get
