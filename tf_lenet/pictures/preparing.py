"""From a picture to a model's input. Training, `evaluate` and `predict` all come through here."""

import collections
from collections.abc import Iterator

import numpy as np
import scipy

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.errors import LenetError
from tf_lenet.pictures.digit_images import digit_images
from tf_lenet.pictures.files import Picture
from tf_lenet.pictures.measures import border, ink_boxes, stroke_widths, to_grey
from tf_lenet.pictures.plain import plain_ink
from tf_lenet.pictures.whole import fit_whole
from tf_lenet.pictures.writing import find_writing

THUMBNAIL_SIDE = 40  # A picture no larger than this, and not wide, is a data set's: one digit.
MIN_HEIGHT = 8  # Pixels. Nothing smaller can be read.
STRAY = 0.25  # Ink weaker than this, away from a stroke, is noise.
PLAIN_SIDE = 400  # A larger picture is a photo or a page, however clean.

NO_INK = "No ink found that looks like writing. Crop the picture to it, or use a darker pen."
NO_DIGIT = "No digit found: what is there looks like letters or signs, or lies on its side."


def as_examples(pictures: list[Picture], data: DataInfo) -> list[Array | str]:
    """Each picture as one example, or else the reason why it gives none."""
    check_takes_pictures(data)
    by_shape = collections.defaultdict(list)
    for place, picture in enumerate(pictures):
        by_shape[picture.pixels.shape].append(place)
    examples: dict[int, Array | str] = {}
    for places in by_shape.values():
        stack = np.array([pictures[place].pixels for place in places])
        if data.preparation == "digits":
            examples |= zip(places, _lone_digits(to_grey(stack), data), strict=True)
        else:
            examples |= zip(
                places, fit_whole(stack, data.image_shape, data.background), strict=True
            )
    return [examples[place] for place in range(len(pictures))]


def check_takes_pictures(data: DataInfo) -> None:
    if data.image_shape[2] not in (1, 3):
        raise LenetError(f"The model takes {data.image_shape[2]} channels; a picture has 1 or 3.")


def is_thumbnail(shape: tuple[int, ...]) -> bool:
    height, width = shape[:2]
    return max(height, width) <= THUMBNAIL_SIDE and width < 1.3 * height


def check_not_tiny(shape: tuple[int, ...]) -> None:
    if shape[0] < MIN_HEIGHT or shape[1] < 2:
        raise LenetError(f"The picture is too small. A digit must be {MIN_HEIGHT} pixels tall.")


def lone_inks(greys: Array) -> tuple[Array, Array]:
    """The ink of pictures that hold one digit each, and whether that can be taken as it is.

    It can if there is nothing but one stroke on plain paper, and then no detail is lost.
    """
    if max(greys.shape[1:]) > PLAIN_SIDE:
        return greys, np.zeros(len(greys), bool)
    inks = plain_ink(greys)
    inked: Array = inks.reshape(len(inks), -1).max(axis=1) > 0
    if is_thumbnail(greys.shape[1:]):
        return inks, inked
    # What touches the border is a page's edge or a shadow, unless a digit was cropped so tightly.
    boxes = ink_boxes(inks)
    is_close_up = (boxes[:, 2] - boxes[:, 0] == greys.shape[1]) & (
        stroke_widths(inks) < greys.shape[1] / 4
    )
    clean = inked & (is_close_up | (border(inks).max(axis=1) < STRAY))
    for place in np.flatnonzero(clean):
        strokes = inks[place] > STRAY
        # A shadow or a smudge would be a wide patch of faint ink.
        is_one = scipy.ndimage.label(strokes, np.ones((3, 3)))[1] == 1
        clean[place] = is_one and inks[place][strokes].mean() > 0.6
        inks[place] *= scipy.ndimage.maximum_filter(
            strokes, 3
        )  # Only the stroke's soft edge stays.
    return inks, clean


def image_of(ink: Array, data: DataInfo) -> Array:
    return digit_images(ink[None], data.image_shape, data.digit_style)[0]


def _lone_digits(greys: Array, data: DataInfo) -> list[Array | str]:
    try:
        check_not_tiny(greys.shape[1:])
    except LenetError as error:
        return [str(error)] * len(greys)
    inks, clean = lone_inks(greys)
    images: Iterator[Array] = iter(
        digit_images(inks if clean.all() else inks[clean], data.image_shape, data.digit_style)
        if clean.any()
        else []
    )
    return [
        next(images) if plain else _main_digit(grey, data)
        for grey, plain in zip(greys, clean, strict=True)
    ]


def _main_digit(grey: Array, data: DataInfo) -> Array | str:
    try:
        writing = None if is_thumbnail(grey.shape) else find_writing(grey)
    except LenetError as error:
        return str(error)
    if not writing or not writing.rows:
        return NO_INK
    if (count := len(writing.clear_digits)) > 1:
        return f"It holds {count} digits, and an example is one."
    return image_of(max(writing.characters, key=lambda mark: mark.worth * mark.height).ink, data)
