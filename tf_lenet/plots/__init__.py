"""Pictures, each made as the bytes of a PNG. They need no display, and leave pyplot alone."""

import contextlib
import os
import sys

# A Jupyter kernel names its own backend in MPLBACKEND, and the commands that it starts inherit
# that. Where the backend is not installed, matplotlib cannot even be imported.
if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with contextlib.suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
