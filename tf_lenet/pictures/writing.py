"""Finds the writing in a picture: its rows of marks, upright, and what there is to doubt in it."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from tf_lenet.arrays import Array
from tf_lenet.errors import LenetError
from tf_lenet.pictures.finder import TURNED
from tf_lenet.pictures.levels import STEP, Level, levels_of, zooms_for
from tf_lenet.pictures.marks import Mark, find_marks
from tf_lenet.pictures.measures import Mask
from tf_lenet.pictures.rows import BEST_HEIGHT, HEIGHTS, Row, best_rows, overlap, rows_of

MAX_MARKS = 1000
DRAWING_HEIGHT = 80  # Pixels. At this size, the finder reads a digit a sixth as tall as the pad.
# A row is dirt, or shows through from overleaf, if it has only this share of the main row's...
FAINTER = 0.3  # ...strength of ink
SMALLER = 0.55  # ...or height, and is also less than clear.
# The mean worth of a row's characters. A clean digit has about 0.85.
UNMISTAKABLE, CLEAR, GLIMPSED = 0.7, 0.55, 0.25
TRACE = 0.06  # Of the strongest ink. Smaller writing leaves more than this, even where it blurs.
DOUBTFUL = 0.25  # If this share of the characters are no clear digits, the picture may be turned.
BETTER = 1.3  # It is taken to be if it reads so many times better that way.


@dataclass(frozen=True)
class Writing:
    rows: list[Row]
    settled: list[bool]  # For each: whether there is no doubt of how many characters it has.
    turns: int  # Quarter turns, anticlockwise, that made the picture upright.

    @property
    def marks(self) -> list[Mark]:
        return [mark for row in self.rows for mark in row.marks]

    @property
    def characters(self) -> list[Mark]:
        return [mark for row in self.rows for mark in row.characters]

    @property
    def clear_digits(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.name.isdigit() and mark.worth > CLEAR]


def find_drawing(grey: Array) -> Writing:
    """For the page's pad, whose writing is known to be dark, upright and large. That saves time."""
    zooms = [zoom for zoom in zooms_for(*grey.shape) if zoom * len(grey) <= DRAWING_HEIGHT]
    return _as_it_lies(grey, 0, zooms, may_be_light=False)


def find_writing(grey: Array) -> Writing:
    """`grey` is uint8 [height, width]."""
    zooms = zooms_for(*grey.shape)
    found = _as_it_lies(grey, 0, zooms)
    count = len(found.characters)
    if len(found.marks) > MAX_MARKS:
        raise LenetError(f"Over {MAX_MARKS:,} marks. Crop the picture to fewer digits.")
    # One mark alone is not turned: an E, an M and a W would all become a 3.
    seems_turned = any(mark.name == TURNED for mark in found.marks)
    if count > 1 and seems_turned and len(found.clear_digits) <= (1 - DOUBTFUL) * count:
        size = np.median(
            [max(mark.ink.shape) / row.zoom for row in found.rows for mark in row.characters]
        )
        near = sorted(zooms, key=lambda zoom: abs(math.log(zoom * size / BEST_HEIGHT)))[:2]
        *_, second, best = sorted(
            (_as_it_lies(grey, turns, near) for turns in (1, 2, 3)), key=_uprightness
        )
        is_clear = len(best.clear_digits) > max((1 - DOUBTFUL) * len(best.characters), 1)
        if is_clear and _uprightness(best) > BETTER * _uprightness(found):
            # Upside down, too many marks pass for digits for a close choice to be certain.
            is_plain = best.turns != 2 and _uprightness(best) > _uprightness(second) + 1.5
            return best if is_plain else replace(best, settled=[False] * len(best.rows))
    return found


def _as_it_lies(grey: Array, turns: int, zooms: list[float], may_be_light: bool = True) -> Writing:
    offered: list[Row] = []
    for level in levels_of(np.rot90(grey, turns), zooms, may_be_light):
        offered += (rows := rows_of(find_marks(level), level))
        if _leaves_nothing_to_find(rows, level):
            break
    if not offered:
        return Writing([], [], turns)
    main = max(offered, key=lambda row: row.worth * row.clarity * math.sqrt(row.strength))
    offered = [
        row
        for row in offered
        if row.level.light_ink == main.level.light_ink and _is_writing(row, main)
    ]
    rows = best_rows(offered)
    is_all = not _has_unread_marks(rows)
    return Writing(rows, [is_all and _is_settled(row, main, offered) for row in rows], turns)


def _has_unread_marks(rows: list[Row]) -> bool:
    """Whether a patch of full ink of about a digit's size lies near the writing, and is no mark."""
    for level in {id(row.level): row.level for row in rows}.values():
        own = [row for row in rows if row.level is level]
        size = max(row.height for row in own) * level.zoom
        read, near = _covered(rows, level, 2), _covered(own, level, round(1.2 * size))
        strong = level.darkness > min(row.strength for row in own)
        patches, _ = scipy.ndimage.label(strong, np.ones((3, 3)))
        boxes = scipy.ndimage.find_objects(patches)
        for patch in np.setdiff1d(patches[near], np.append(patches[read], 0)):
            sides = [side.stop - side.start for side in boxes[patch - 1]]
            if 0.5 * size < max(sides) < 1.5 * size and min(sides) > 0.15 * size:
                return True
    return False


def _covered(rows: list[Row], level: Level, margin: int, signs: bool = True) -> Mask:
    """The marks' boxes at this level, each with a margin."""
    covered = np.zeros(level.darkness.shape, bool)
    for mark in (mark for row in rows for mark in (row.marks if signs else row.characters)):
        left, top, right, bottom = (round(side * level.zoom) for side in mark.box)
        covered[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin] = (
            True
        )
    return covered


def _leaves_nothing_to_find(rows: list[Row], level: Level) -> bool:
    """Whether these rows are all that there is, and would be too large at the next level."""
    for row in rows:
        are_digits = all(mark.name.isdigit() for mark in row.characters)
        if (
            not are_digits
            or row.clarity < UNMISTAKABLE
            or row.height * row.zoom * STEP < HEIGHTS[1]
        ):
            return False
    rest = level.darkness[~_covered(rows, level, 3, signs=False)]  # A point may be a small digit.
    return bool(rows and rest.max(initial=0) < TRACE * level.darkness.max())


def _is_writing(row: Row, main: Row) -> bool:
    if row.strength > FAINTER * main.strength:
        return row.clarity > (GLIMPSED if _is_as_large(row, main) else CLEAR)
    return row.clarity > UNMISTAKABLE and row.strength > FAINTER * main.strength / 3


def _is_as_large(row: Row, main: Row) -> bool:
    return SMALLER < row.height / main.height < 1 / SMALLER


def _is_settled(row: Row, main: Row, offered: list[Row]) -> bool:
    """The next best level must count the same, and a lone mark of odd size may be a scratch."""
    rivals = [other for other in offered if other.zoom != row.zoom and overlap(other, row)]
    rival = max(rivals, key=lambda other: other.worth, default=row)
    count = len(row.characters)
    # A minus or a point that is lost changes the number as much as a digit does.
    clear_signs = sum(sign.worth > CLEAR for sign in rival.signs)
    counts_same = len(rival.characters) == count and clear_signs <= len(row.signs)
    agrees = counts_same or rival.worth < row.worth / 2
    return agrees and (count > 1 or _is_as_large(row, main))


def _uprightness(writing: Writing) -> float:
    """Many digits pass for one upside down, so the few that cannot must count for more."""
    turned = sum(mark.name == TURNED for mark in writing.marks)
    return sum(mark.worth for mark in writing.clear_digits) - turned
