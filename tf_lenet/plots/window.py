"""--show: saved pictures, on the screen."""

import logging
from pathlib import Path

from matplotlib import pyplot

log = logging.getLogger(__name__)


def show(paths: list[Path]) -> None:
    """Returns when the windows are closed."""
    try:
        pyplot.switch_backend(pyplot.get_backend())
    except ImportError:  # MPLBACKEND names one that is not installed, such as a notebook's.
        pyplot.switch_backend("agg")
    for path in paths:
        picture = pyplot.imread(path)
        figure = pyplot.figure(path.name, figsize=(picture.shape[1] / 120, picture.shape[0] / 120))
        if not figure.canvas.required_interactive_framework:
            log.warning(
                "There is no display, or no Tk or Qt, to show the pictures. They are saved."
            )
            return
        axes = figure.add_axes((0, 0, 1, 1))
        axes.imshow(picture)
        axes.set_axis_off()
    pyplot.show()
