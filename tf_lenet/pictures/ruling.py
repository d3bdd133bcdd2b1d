"""Erases the lines of ruled and squared paper: thin, straight, and right across the picture."""

import numpy as np
from scipy import ndimage

from tf_lenet.pictures.measures import Levels

MIN_LENGTH = 64  # In pixels. A shorter line may be a stroke of a tightly cropped digit.
MAX_ASPECT = 12  # A strip longer than this is cropped to its writing, inside any ruling.
MAX_SLOPE = 0.18  # Ten degrees. Each line has its own slope, as perspective fans them out.
MAX_THICKNESS = 1 / 40  # As a share of the line's length.
PROBES = 32  # Places along a line at which it is looked for.
COVERAGE = 0.93  # The share of them at which it must be found.
STRONGER = 1.5  # Ink on a line survives if it is this many times as strong as the line.


def erase_ruling(marks: Levels, floor: float) -> Levels:
    """Erases the lines that stand out by more than `floor`, and mends strokes that cross them."""
    level, upright = _lines_across(marks, floor), _lines_across(marks.T, floor).T
    if not (level.any() or upright.any()):
        return marks
    remaining = np.where(marks > STRONGER * (level + upright), marks, 0)
    # Erasing a line cuts each stroke that crosses it. A closing (a maximum filter, then a minimum
    # filter) across the line bridges gaps of that size.
    mended = remaining
    for axis, lines in enumerate((level, upright)):
        if lines.any():
            gap = 2 * _thickness(lines, axis) + 1
            mended = np.maximum(mended, ndimage.grey_closing(remaining, gap, axes=axis))
    return np.minimum(marks, mended)


def _lines_across(marks: Levels, floor: float) -> Levels:
    """The strength of the line from left to right, if any, on which each pixel lies.

    Much as a Hough transform does, this tries every slope from every starting row. To be quick, it
    looks at only PROBES columns. A line must show at nearly all, and be thin at over half.
    """
    height, width = marks.shape
    if not MIN_LENGTH <= width <= MAX_ASPECT * height:
        return np.zeros_like(marks)
    columns = np.linspace(0, width - 1, PROBES).round().astype(int)
    probes = ndimage.maximum_filter1d(marks[:, columns], 3, axis=0)  # A pixel's leeway.
    if (probes > floor).any(axis=0).mean() < COVERAGE:
        return np.zeros_like(marks)
    # An opening removes what is thin enough to be ruling, and leaves the thicker marks.
    thick = ndimage.grey_opening(probes, round(MAX_THICKNESS * width) + 3, axes=0) > probes / 2

    # A tilted line may leave by the top or the bottom. NaN stands for what lies beyond them.
    steepest = min(round(MAX_SLOPE * width), height) // 2 * 2
    beyond = ((2 * steepest, 2 * steepest), (0, 0))
    probes, thick = np.pad(probes, beyond, constant_values=np.nan), np.pad(thick, beyond)
    lines = np.pad(np.zeros_like(marks), beyond)
    starts = np.arange(steepest, height + 3 * steepest)[:, None]
    for rise in range(-steepest, steepest + 1, 2):
        path = np.rint(np.linspace(0, rise, width)).astype(int)
        # [starting rows, PROBES]: the marks along each line that has this rise.
        along = probes[starts + path[columns], np.arange(PROBES)]
        seen = np.isfinite(along).sum(axis=1)
        found = np.flatnonzero((seen >= PROBES / 4) & ((along > floor).sum(1) >= COVERAGE * seen))
        thick_places = thick[starts[found] + path[columns], np.arange(PROBES)].sum(axis=1)
        found = found[thick_places < seen[found] / 2]
        medians = np.sort(along[found])[np.arange(len(found)), seen[found] // 2]  # NaN sorts last.
        pixels = starts[found] + path, np.arange(width)
        lines[pixels] = np.maximum(lines[pixels], medians[:, None])
    return ndimage.maximum_filter1d(lines[2 * steepest :][:height], 3, axis=0)


def _thickness(lines: Levels, axis: int) -> int:
    """The lines' mean thickness: their area over half their outline."""
    on_line = lines > 0
    return round(2 * int(on_line.sum()) / max(int(np.diff(on_line, axis=axis).sum()), 2))
