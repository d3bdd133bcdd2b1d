"""What all the pictures share."""

import contextlib
import functools
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_lenet.arrays import Array
from tf_lenet.lazy import ipython_display

Arguments = ParamSpec("Arguments")

BLUE, ORANGE, GREY = "#1f6fb2", "#d9622b", "#b8bec6"
OTHER_FORMATS = (".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
WIDE_FONTS = re.compile(
    r"Noto Sans (CJK \w+|Devanagari|Bengali|Tamil|Thai)|WenQuanYi \w+ Hei|Droid Sans Fallback"
    r"|Arial Unicode MS|Microsoft YaHei|Malgun Gothic|Nirmala UI"
)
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


class Drawing(Figure):
    """A figure that looks the same wherever it is drawn, and shows itself in a notebook."""

    def draw(self, renderer: Any) -> None:
        with _style():  # Ticks and their labels are made only now.
            super().draw(renderer)

    def as_file(self, suffix: str = ".png") -> bytes:
        """A PNG, or the format that `suffix` names."""
        format = suffix[1:].lower() if suffix.lower() in OTHER_FORMATS else "png"
        with _style():
            self.savefig(file := io.BytesIO(), format=format, dpi=120)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.as_file()


class Drawings(dict[str, Drawing]):
    def _ipython_display_(self) -> None:
        ipython_display.display(*self.values())


def styled(draw: Callable[Arguments, Drawing]) -> Callable[Arguments, Drawing]:
    @functools.wraps(draw)
    def in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Drawing:
        with _style():
            return draw(*arguments, **keywords)

    return in_style


@contextlib.contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(SETTINGS | {"font.family": _fonts()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@functools.cache
def _fonts() -> list[str]:
    """matplotlib's own, and then those on this machine that have the scripts which it lacks."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *sorted(filter(WIDE_FONTS.fullmatch, installed))]


def legible(class_names: tuple[str, ...]) -> tuple[str, ...]:
    """A name that no font here can draw would be a row of boxes, so it gives way to its place."""
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in _fonts()]

    def can_draw(letter: str) -> bool:
        return letter.isascii() or any(font.get_char_index(ord(letter)) for font in fonts)

    return tuple(
        name if all(map(can_draw, name)) else f"class {n}" for n, name in enumerate(class_names)
    )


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
