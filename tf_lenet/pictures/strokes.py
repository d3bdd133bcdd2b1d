"""Gathers connected strokes into digits, and puts the digits in reading order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tf_lenet.errors import LenetError
from tf_lenet.pictures.measures import border, bounds

MAX_STROKES = 2_000  # More than this is a texture, not writing.

# Sizes and gaps, as shares of the height of a digit.
DUST = 0.04  # Too small to look at.
SPECK = 0.2  # Dirt, unless it lies next to a stroke.
FRAGMENT = 0.45  # Too short to be a digit: the bar of a 5, or a dash.
SHORTER = 0.75  # A digit, or else the first stroke of a 4.
HAIRLINE_GAP = 0.08  # Where the pen skipped.
STACKED_GAP = 0.12  # Between the top and bottom of a digit. Rows lie further apart.
NARROW_GAP = 0.2  # Between the strokes of a 4.
WIDE_GAP = 0.4  # Between a digit and its bar.


@dataclass(frozen=True)
class Group:
    """Some strokes, by their labels, and the box around them."""

    labels: tuple[int, ...]
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def extent(self) -> int:
        return max(self.width, self.height)

    def joined(self, other: "Group") -> "Group":
        return Group(
            self.labels + other.labels,
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )


def group_strokes(labels: NDArray[np.int32]) -> list[Group]:
    """Makes one group of each digit's strokes, numbered as by `ndimage.label`. Drops the dirt."""
    strokes = _strokes(labels)
    if len(strokes) == 1:
        return strokes
    areas = np.bincount(labels.ravel())
    heaviest = max(areas[stroke.labels[0]] for stroke in strokes)
    main = [stroke for stroke in strokes if areas[stroke.labels[0]] >= heaviest / 4]
    height = max(stroke.height for stroke in main)
    alone = sum(stroke.height >= FRAGMENT * height for stroke in strokes) <= 3
    strokes = [stroke for stroke in strokes if stroke.extent >= DUST * height]

    groups = {stroke.labels[0]: stroke for stroke in strokes}
    for gap, first, second in _gaps(np.where(np.isin(labels, list(groups)), labels, 0)):
        a, b = groups[first], groups[second]
        if a is not b and _are_one_digit(a, b, gap, height, alone):
            both = a.joined(b)
            groups.update(dict.fromkeys(both.labels, both))
            height = max(height, both.height) if alone else height
    return [
        group
        for label, group in groups.items()
        if label == group.labels[0] and group.height >= FRAGMENT * height
    ]


def in_reading_order(groups: list[Group]) -> list[Group]:
    """Row by row from the top, and left to right in each. A row may run uphill or downhill."""
    rows: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: group.left + group.right):
        row = max(rows, key=lambda row: _shared_height(row[-1], group), default=None)
        if row and _shared_height(row[-1], group) > 0.25:
            row.append(group)
        else:
            rows.append([group])
    rows.sort(key=lambda row: sum(group.top + group.bottom for group in row) / len(row))
    return [group for row in rows for group in row]


def _strokes(labels: NDArray[np.int32]) -> list[Group]:
    if labels.max() > MAX_STROKES:
        raise LenetError(
            f"Too much detail for handwriting (over {MAX_STROKES:,} marks). Crop to the digits."
        )
    strokes = [
        Group((label,), columns.start, rows.start, columns.stop, rows.stop)
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1)
    ]
    # What runs along the border is the table or the page's edge, if there is writing further in.
    contact = np.bincount(border(labels), minlength=len(strokes) + 1)
    side = min(labels.shape)
    if any(not contact[s.labels[0]] and s.height > max(side / 20, 12) for s in strokes):
        return [s for s in strokes if contact[s.labels[0]] < 0.9 * side]
    return strokes


def _gaps(labels: NDArray[np.int32]) -> list[tuple[float, int, int]]:
    """(gap in pixels, label, label) for each two neighbouring strokes, narrowest first.

    Every pixel goes to its nearest stroke, and strokes whose territories meet are neighbours.
    That takes time in proportion to the picture, where comparing all pairs would not.
    """
    labels = labels[bounds(labels > 0)]
    distance, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    territory = labels[tuple(nearest)]
    meetings = []
    for owner, reach in ((territory, distance), (territory.T, distance.T)):
        meet = owner[1:] != owner[:-1]
        meetings.append([reach[1:][meet] + reach[:-1][meet], owner[1:][meet], owner[:-1][meet]])
    gap, first, second = np.concatenate(meetings, axis=1)
    order = np.argsort(gap, kind="stable")
    # One number stands for each pair of labels. Its first occurrence is its narrowest gap.
    _, narrowest = np.unique((first * (MAX_STROKES + 1) + second)[order], return_index=True)
    return [(float(gap[i]), int(first[i]), int(second[i])) for i in order[np.sort(narrowest)]]


def _are_one_digit(a: Group, b: Group, gap: float, digit_height: int, alone: bool) -> bool:
    """Whether two groups, `gap` pixels apart, belong to the same digit.

    `alone` says that there are so few strokes that all may be pieces of one digit. `digit_height`
    may then be the height of only a piece.
    """
    short = min(a, b, key=lambda group: group.height)
    both = a.joined(b)
    if both.height > 1.5 * digit_height and not alone:
        return False
    gap /= max(digit_height, both.height)
    if min(a.extent, b.extent) < SPECK * digit_height:
        return gap <= HAIRLINE_GAP
    if short.height < FRAGMENT * digit_height:
        return gap <= WIDE_GAP and both.width <= 1.7 * max(digit_height, both.height)
    if _shared_height(a, b) < 0.5:  # One above the other.
        return gap <= STACKED_GAP and both.width <= 1.5 * both.height
    if gap <= HAIRLINE_GAP and _shared_width(a, b) > 0.5:  # One reaches well into the other.
        return True
    if both.width > 1.1 * both.height:
        return False
    return gap <= (NARROW_GAP if short.height < SHORTER * both.height else HAIRLINE_GAP)


def _shared_width(a: Group, b: Group) -> float:
    """The share of the narrower one that is above or below the other."""
    return (min(a.right, b.right) - max(a.left, b.left)) / min(a.width, b.width)


def _shared_height(a: Group, b: Group) -> float:
    """The share of the shorter one that is level with the other."""
    return (min(a.bottom, b.bottom) - max(a.top, b.top)) / min(a.height, b.height)
