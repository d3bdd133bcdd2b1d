"""A bank of characters to write scenes with: from MNIST, from pen paths, and from fonts.

Each is kept as the distance from every pixel to its strokes. So it can be drawn at any size and
slant and with any pen: ink is wherever that distance is less than half of the pen's width.
"""

import string
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import interpolate, ndimage
from skimage.morphology import skeletonize

from pretraining import pen_paths
from tf_lenet.arrays import Array
from tf_lenet.augmentation.european import SHARES, european_versions
from tf_lenet.pictures.finder import OTHER
from tf_lenet.pictures.measures import bounds

SIDE, SIZE = 64, 40  # Of a glyph's square, and of the longer side of the glyph within it.
FONTS = ("DejaVuS*[!y].ttf", "DejaVuS*Mono.ttf", "STIXGeneral*.ttf", "cm[brst]*10.ttf")
PRINTED_OTHERS = "".join(set(string.ascii_letters) - set("OISZlioszgqbj")) + "+=×÷%$#&?@<>"  # noqa: RUF001
PRINTED_SIGNS = {sign: sign for sign in ".,-/(:$"} | {")": "(", "~": OTHER}  # And their keys.
SMALL_LETTER = "x"  # Stands for any that is as short as an x.

# Where the glyphs come from. With MNIST_INK and PRINT the distance is to the outline, and is
# negative inside it; with the others it is to the centre line.
MNIST_INK, MNIST_LINE, PEN_PATH, PRINT = "mnist ink", "mnist line", "pen path", "print"


class Glyph(NamedTuple):
    distances: Array  # float16 [SIDE, SIDE]
    height: float  # As shares of SIZE.
    width: float


Bank = dict[tuple[str, str], list[Glyph]]  # By source and character.


def make_bank(images: Array, labels: Array, drawings: int, random: np.random.Generator) -> Bank:
    """From these rows of MNIST, and `drawings` shaky drawings of each pen path."""
    bank: Bank = {}
    for source, character, glyph in (
        *_from_mnist(images, labels, random),
        *_from_pen_paths(drawings, random),
        *_from_fonts(),
    ):
        bank.setdefault((source, character), []).append(glyph)
    return bank


def _from_mnist(
    images: Array, labels: Array, random: np.random.Generator
) -> Iterator[tuple[str, str, Glyph]]:
    redrawn = np.isin(labels, list(SHARES)) & (random.random(len(labels)) < 0.2)
    european = european_versions(images, labels, random)
    images = np.where(redrawn[:, None, None, None], european, images)
    for index, (image, label) in enumerate(zip(images[..., 0], labels, strict=True)):
        ink = _fitted(image)
        if index % 4 == 0:
            yield MNIST_INK, str(label), _outlined(ink)
        elif (line := skeletonize(ink)).sum() > SIZE / 2:
            yield MNIST_LINE, str(label), _along(line)


def _from_pen_paths(count: int, random: np.random.Generator) -> Iterator[tuple[str, str, Glyph]]:
    signs = {".": pen_paths.POINTS, ",": pen_paths.COMMAS, "-": pen_paths.DASHES}
    signs |= pen_paths.PUNCTUATION
    for character, paths in (pen_paths.DIGITS | signs | {OTHER: pen_paths.OTHERS}).items():
        for path in paths.split(";") * count:
            yield PEN_PATH, character, _drawn(path, 0.15 if character in signs else 0.4, random)
    # A mouse draws a 1 as straight as a box's wall.
    yield from [(PEN_PATH, "1", _drawn("30 39", 0, random))] * 6 * count
    for _ in range(8 * count):  # Scribbles, which stand for every other script.
        strokes = random.integers(0, 10, (random.integers(3, 6), random.integers(2, 5), 2))
        path = "|".join(" ".join(f"{x}{y}" for x, y in stroke) for stroke in strokes)
        yield PEN_PATH, OTHER, _drawn(path, 0.4, random)


def _from_fonts() -> Iterator[tuple[str, str, Glyph]]:
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    files = sorted({file for pattern in FONTS for file in folder.glob(pattern)})
    fonts = [ImageFont.truetype(file, 90) for file in files if "cmsy" not in file.name]
    # Pillow's own font is the only one here in the style of Helvetica, which is the commonest.
    for number, font in enumerate([*fonts, *[ImageFont.load_default(90)] * 8]):
        for character in string.digits + "".join(sorted([*PRINTED_OTHERS, *PRINTED_SIGNS])):
            page = Image.new("L", (200, 200))
            # In some typefaces a 1 is a bare bar.
            shape = "I" if character == "1" and number >= len(fonts) + 5 else character
            ImageDraw.Draw(page).text((40, 40), shape, 255, font)
            if page.getbbox():
                name = character if character.isdigit() else PRINTED_SIGNS.get(character, OTHER)
                yield PRINT, name, (glyph := _outlined(_fitted(np.asarray(page))))
                if character in "acemnruvwx":
                    yield PRINT, SMALL_LETTER, glyph


def _drawn(path: str, shake: float, random: np.random.Generator) -> Glyph:
    moves = random.normal(0, shake * random.uniform(0.5, 1.2), (10, 10, 2))
    curves = []
    for stroke in path.split("|"):
        points = np.array([[int(x), int(y)] for x, y in stroke.split()])  # type: ignore[str-unpack]
        shaken = points + moves[*points.T] + random.normal(0, shake / 4, points.shape)
        if len(points) == 2:  # No hand draws a straight line.
            shaken = np.insert(shaken, 1, shaken.mean(0) + random.normal(0, shake / 2, 2), axis=0)
        along = np.cumsum([0, *np.linalg.norm(np.diff(shaken, axis=0), axis=1) ** 0.5])
        spline = interpolate.CubicSpline(along, shaken, bc_type="natural")
        curves.append(spline(np.linspace(0, along[-1], 40 * len(points))))
    points = np.concatenate(curves)
    low, high = points.min(axis=0), points.max(axis=0)
    x, y = np.rint((points - (low + high) / 2) * SIZE / max(high - low) + (SIDE - 1) / 2).T
    line = np.zeros((SIDE, SIDE), bool)
    line[y.astype(int), x.astype(int)] = True
    return _along(line)


def _fitted(image: Array) -> Array:
    """A light character on black, as a mask in the middle of the square."""
    box = Image.fromarray(image[bounds(image > 30)])
    width, height = (max(round(side * SIZE / max(box.size)), 1) for side in box.size)
    square = Image.new("L", (SIDE, SIDE))
    corner = (SIDE - width) // 2, (SIDE - height) // 2
    square.paste(box.resize((width, height), Image.Resampling.BICUBIC), corner)
    return np.asarray(square) > 0.4 * image.max()


def _along(line: Array) -> Glyph:
    return _glyph(line, ndimage.distance_transform_edt(~line) - 0.5)


def _outlined(ink: Array) -> Glyph:
    outside, inside = (ndimage.distance_transform_edt(mask) for mask in (~ink, ink))
    return _glyph(ink, np.where(ink, 0.5 - inside, outside - 0.5))


def _glyph(mask: Array, distances: Array) -> Glyph:
    height, width = mask[bounds(mask)].shape
    smooth = ndimage.gaussian_filter(distances, 0.7)  # Or a slanting line would show its steps.
    return Glyph(smooth.astype(np.float16), height / SIZE, width / SIZE)
