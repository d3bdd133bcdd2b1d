"""Puts marks in rows, and chooses among the rows that the levels of the pyramid offer."""

import collections
import functools
import math
from dataclasses import dataclass

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.pictures.levels import Level
from tf_lenet.pictures.marks import Mark

SIGNS = (".", ",", "-")
BEST_HEIGHT = 23  # Pixels, at its level, of the writing that the finder reads best.
NO_DIGIT = 0.7  # What another character is worth, as almost anything can pass for one.
AGREEMENT = 1.2  # What each of up to two other levels that agree multiplies a row's worth by.
HEIGHTS = (12, 40)  # Beyond these it is guessing.


@dataclass(frozen=True, eq=False)
class Row:
    marks: tuple[Mark, ...]  # From the left.
    level: Level

    @property
    def zoom(self) -> float:
        return self.level.zoom

    @functools.cached_property
    def characters(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.name not in SIGNS]

    @functools.cached_property
    def signs(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.name in SIGNS]

    @functools.cached_property
    def boxes(self) -> Array:
        return np.array([mark.box for mark in self.characters])

    @functools.cached_property
    def span(self) -> tuple[float, float]:
        return self.boxes[:, 1].min(), self.boxes[:, 3].max()

    @functools.cached_property
    def height(self) -> float:
        return float(np.quantile([mark.height for mark in self.characters], 0.7))

    @functools.cached_property
    def strength(self) -> float:
        return float(np.median([mark.strength for mark in self.characters]))

    @functools.cached_property
    def clarity(self) -> float:
        return float(np.mean([mark.worth for mark in self.characters]))

    @functools.cached_property
    def worth(self) -> float:
        """How much of the picture it explains, and how well."""
        fit = math.exp(-(math.log(self.height * self.zoom / BEST_HEIGHT) ** 2) / 2)
        worths = (m.worth * (1 if m.name.isdigit() else NO_DIGIT) for m in self.characters)
        # Without its size, the two holes of a bold 8 would outweigh the 8.
        return fit * sum(worths) * math.sqrt(self.height)


def rows_of(marks: list[Mark], level: Level) -> list[Row]:
    """A row may run uphill or downhill. A sign joins the row of the character nearest to it."""
    chains: list[list[Mark]] = []
    for mark in sorted((m for m in marks if m.name not in SIGNS), key=lambda mark: mark.x):
        chain = min(chains, key=lambda chain: _step(chain, mark), default=None)
        if chain and _step(chain, mark) < 1:
            chain.append(mark)
        else:
            chains.append([mark])
    characters = [(mark, chain, max(m.height for m in chain)) for chain in chains for mark in chain]
    for sign in (mark for mark in marks if mark.name in SIGNS and characters):
        near, chain, size = min(
            characters, key=lambda c: abs(c[0].x - sign.x) + 3 * abs(c[0].y + c[2] / 4 - sign.y)
        )
        gap = max(near.box[0] - sign.box[2], sign.box[0] - near.box[2])
        if gap < 1.2 * size and -0.4 * size < sign.y - near.y < 0.9 * size:
            chain.append(sign)
    rows = [Row(tuple(sorted(chain, key=lambda mark: mark.x)), level) for chain in chains]
    return [row for row in rows if HEIGHTS[0] <= row.height * level.zoom <= HEIGHTS[1]]


def _step(chain: list[Mark], mark: Mark) -> float:
    """How far the mark is above or below the chain's end. Up to 1 is within a row."""
    recent = chain[-2:]
    size = max(mark.height, *(each.height for each in recent))
    allowed = 0.55 * size + 0.1 * min(mark.x - chain[-1].x, 3 * size)
    return min(abs(mark.y - each.y) for each in recent) / allowed


def overlap(first: Row, second: Row) -> bool:
    """Whether the two claim the same place."""
    (top, bottom), (other_top, other_bottom) = first.span, second.span
    return (
        top < other_bottom
        and other_top < bottom
        and bool((_shares(first.boxes, second.boxes) > 0.4).any())
    )


def _shares(a: Array, b: Array) -> Array:
    """For each pair of boxes, how much of the smaller lies in the other."""
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    areas = [np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) for boxes in (a, b)]
    return sides.clip(0).prod(axis=2) / np.minimum(areas[0][:, None], areas[1])


def best_rows(rows: list[Row]) -> list[Row]:
    chosen: list[Row] = []
    support = _support(rows)
    for row in sorted(rows, key=lambda row: -row.worth * support[row]):
        is_taken = any(overlap(row, other) or _is_sign_of(row, other) for other in chosen)
        if not is_taken and not _is_several(row, rows):
            chosen.append(row)
    # What was a point or a dash at one level may have turned out to be small digits at another.
    boxes = np.array([mark.box for row in chosen for mark in row.characters]).reshape(-1, 4)
    owners = np.array([place for place, row in enumerate(chosen) for _ in row.characters])
    for place, row in enumerate(chosen):
        others = boxes[owners != place]
        kept = [
            m
            for m in row.marks
            if m.name not in SIGNS or not (_shares(np.array([m.box]), others) > 0.5).any()
        ]
        chosen[place] = Row(tuple(kept), row.level)
    return chosen


def _support(rows: list[Row]) -> dict[Row, float]:
    """A row counts for more if other levels read the same. A misreading is seldom repeated."""
    by_text = collections.defaultdict(list)
    for row in rows:
        by_text[tuple(mark.name for mark in row.characters)].append(row)
    return {
        row: AGREEMENT ** min(sum(o.zoom != row.zoom and overlap(row, o) for o in alike), 2)
        for alike in by_text.values()
        for row in alike
    }


def _is_sign_of(row: Row, other: Row) -> bool:
    """At a large level, a comma passes for a 9, and a point for a 0."""
    if len(other.signs) < len(row.characters):  # Each needs a sign of its own.
        return False
    same = _shares(row.boxes, np.array([sign.box for sign in other.signs])) > 0.5
    return bool(same.any(axis=1).all() and same.sum(axis=0).max() == 1)


def _is_several(row: Row, rows: list[Row]) -> bool:
    """Whether a larger level shows its place to hold several rows, as a sideways number is."""
    parts = collections.defaultdict(list)
    for other in rows:
        if other.zoom > row.zoom and overlap(row, other):
            parts[other.zoom].append(other.worth)
    return any(len(worths) > 2 and sum(worths) > row.worth for worths in parts.values())


def lines_of(rows: list[Row]) -> list[list[Row]]:
    """From the top. Rows of different sizes that stand side by side share a line."""
    lines: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: -row.height):
        line = next((line for line in lines if all(_is_beside(row, other) for other in line)), None)
        if line:
            line.append(row)
        else:
            lines.append([row])
    lines.sort(key=lambda line: np.mean([mark.y for mark in line[0].characters]))
    return [sorted(line, key=lambda row: row.marks[0].x) for line in lines]


def _is_beside(row: Row, larger: Row) -> bool:
    is_right = row.marks[0].x > larger.marks[-1].x
    if not is_right and row.marks[-1].x > larger.marks[0].x:
        return False
    own, other = row.characters[0 if is_right else -1], larger.characters[-1 if is_right else 0]
    return abs(own.y - other.y) < 0.7 * larger.height
