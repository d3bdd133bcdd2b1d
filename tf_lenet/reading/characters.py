"""A picture as the characters that a model is to name, with the finder's opinion of each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import MNIST_SHAPE, DataInfo, DigitStyle
from tf_lenet.errors import LenetError
from tf_lenet.pictures import preparing
from tf_lenet.pictures.digit_images import digit_images
from tf_lenet.pictures.files import Picture
from tf_lenet.pictures.finder import chances_of
from tf_lenet.pictures.marks import Mark
from tf_lenet.pictures.measures import ink_boxes, to_grey
from tf_lenet.pictures.rows import SIGNS, Row, lines_of
from tf_lenet.pictures.writing import Writing, find_writing
from tf_lenet.reading.spaces import spaces_in

Box = tuple[int, int, int, int]  # Left, top, right, bottom, in the upright picture's pixels.

CLEAR_CENTRE = 0.5
SLASH_LEAN = 0.2  # Across, over down: how much further a slash leans than the digits round it.


@dataclass(frozen=True)
class Character:
    box: Box
    image: Array | None = None  # The model's input. A sign has none.
    sign: str = ""
    before: str = ""  # A space or a line break, if one comes first.
    chances: Array | None = None  # Of the finder's classes. None for a picture taken whole.
    clear: bool = True  # Whether there is no doubt that it is one mark, and all of it.
    is_given: bool = False  # Whether the picture's size says that it is a digit.


def characters_in(
    picture: Picture, data: DataInfo, find: Callable[[Array], Writing] = find_writing
) -> tuple[list[Character], int]:
    """In reading order, with the quarter turns, anticlockwise, that it took to read them."""
    height, width, _ = picture.pixels.shape
    if data.preparation != "digits":
        (whole,) = preparing.as_examples([picture], data)
        assert not isinstance(whole, str)
        return [Character(_in_original((0, 0, width, height), picture, 0), whole)], 0

    preparing.check_not_tiny((height, width))
    grey = to_grey(picture.pixels)
    writing = None if preparing.is_thumbnail(grey.shape) else find(grey)
    if not writing or not writing.rows:  # The finder needs some paper round a mark.
        return [_lone_character(grey, picture, data)], 0
    characters: list[Character] = []
    settled = dict(zip(writing.rows, writing.settled, strict=True))
    for line in lines_of(writing.rows):
        for row in line:
            first = "" if not characters else "\n" if row is line[0] else " "
            for mark, before in zip(row.marks, [first, *spaces_in(row)], strict=True):
                box = _in_original(mark.box, picture, writing.turns)
                sign = mark.name if mark.name in SIGNS else ""
                image = None if sign else preparing.image_of(_ink_of(mark, grey, writing), data)
                clear = (
                    settled[row] and mark.clarity > CLEAR_CENTRE and not _may_be_slash(mark, row)
                )
                characters.append(Character(box, image, sign, before, mark.chances, clear))
    return characters, writing.turns


def _ink_of(mark: Mark, grey: Array, writing: Writing) -> Array:
    """A lone digit on plain paper is taken as training takes it, if that is the same mark."""
    if len(writing.marks) == 1:
        inks, clean = preparing.lone_inks(grey[None])
        if clean[0]:
            top, left, bottom, right = ink_boxes(inks)[0]
            if np.abs(np.subtract(mark.box, (left, top, right, bottom))).max() < mark.height / 4:
                return inks[0]
    return mark.ink


def _lone_character(grey: Array, picture: Picture, data: DataInfo) -> Character:
    """A thumbnail, or one stroke that fills its picture. The finder only gives its opinion."""
    inks, clean = preparing.lone_inks(grey[None])
    is_given = preparing.is_thumbnail(grey.shape)
    fills_it = clean[0] and inks[0].any(axis=1).all() and inks[0].any(axis=0).mean() > 0.2
    if not (clean[0] and is_given) and not fills_it:
        raise LenetError(preparing.NO_INK)
    top, left, bottom, right = ink_boxes(inks)[0].tolist()
    image = preparing.image_of(inks[0], data)
    as_mnist = image if data.is_like_mnist else digit_images(inks, MNIST_SHAPE, DigitStyle())[0]
    chances = chances_of(as_mnist[None])[0]
    return Character(
        _in_original((left, top, right, bottom), picture, 0),
        image,
        chances=chances,
        is_given=is_given,
    )


def _may_be_slash(mark: Mark, row: Row) -> bool:
    """Nothing but its neighbours tells the stroke in 3/4 from a slanting 1."""
    if mark.name != "1" or mark is row.marks[0] or mark is row.marks[-1]:
        return False
    leans = [other.lean for other in row.characters if other.name != "1"]
    return bool(leans and mark.lean > max(float(np.median(leans)), 0) + SLASH_LEAN)


def _in_original(box: tuple[float, ...], picture: Picture, turns: int) -> Box:
    """From the pixels of the reduced picture, after its turns."""
    left, top, right, bottom = box
    height, width = np.rot90(picture.pixels, turns).shape[:2]
    left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    for _ in range(turns):  # Each one back, clockwise.
        left, top, right, bottom = height - bottom, left, height - top, right
        height, width = width, height
    left, top, right, bottom = (
        round(float(side) * picture.scale) for side in (left, top, right, bottom)
    )
    return left, top, right, bottom
