"""Figures for files and for notebooks. They need no display, and leave pyplot alone."""

import contextlib
import os
import sys
from typing import TYPE_CHECKING

from tf_lenet.lazy import lazy_names

if TYPE_CHECKING:
    from tf_lenet.plots import insides, results, style, training, window

__all__ = ["insides", "results", "style", "training", "window"]
__getattr__ = lazy_names(__name__, {name: name for name in __all__})  # Each loads matplotlib.

# A Jupyter kernel names its own backend in MPLBACKEND, and the commands that it starts inherit
# that. Where the backend is not installed, matplotlib cannot even be imported.
if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with contextlib.suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
