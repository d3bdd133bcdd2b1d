"""What all the pictures share."""

import functools
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_lenet.arrays import Array

BLUE, ORANGE, GREY = "#1f6fb2", "#d9622b", "#b8bec6"
OTHER_FORMATS = (".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
SETTINGS: Any = {
    "text.parse_math": False,  # Names of files, classes and recipes are text, dollar signs and all.
    "text.usetex": False,
    "font.size": 12,
    "figure.titlesize": 16,
    "figure.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def as_file(draw: Callable[..., Figure]) -> Callable[..., bytes]:
    """Makes a drawing function return a file's bytes: a PNG, or the format that `suffix` names."""

    @functools.wraps(draw)
    def render(*arguments: Any, suffix: str = ".png") -> bytes:
        format = suffix[1:].lower() if suffix.lower() in OTHER_FORMATS else "png"
        with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            draw(*arguments).savefig(file := io.BytesIO(), format=format, dpi=120)
        return file.getvalue()

    return render


def show_image(axes: Axes, image: Array) -> None:
    """A uint8 image [height, width, channels]."""
    pixels = image if image.shape[2] == 3 else image.mean(axis=2)
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()


def show_probabilities(axes: Axes, probabilities: Array, class_names: tuple[str, ...]) -> None:
    """Bars for the ten likeliest classes, in the classes' own order."""
    shown = sorted(probabilities.argsort()[::-1][:10])
    colours = [BLUE if index == probabilities.argmax() else GREY for index in shown]
    names = [class_names[index] for index in shown]
    axes.bar(range(len(shown)), probabilities[shown], color=colours)
    label_classes(axes, names, size=10)
    axes.set(ylim=(0, 1), yticks=[0, 1])


def label_classes(axes: Axes, names: Sequence[str], size: float) -> None:
    """Along the x axis, at a slant if they are words."""
    slant: Any = {"rotation": 40, "ha": "right"} if max(map(len, names)) > 2 else {}
    axes.set_xticks(range(len(names)), names, size=size, **slant)
