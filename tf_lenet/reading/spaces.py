"""Where one number ends and the next begins. All sizes here are shares of the row's height."""

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.pictures.rows import SIGNS, Row

# A space is a gap that is this much wider than the row's narrow ones. If even those are WIDE, the
# digits stand each for itself.
WIDER, WIDE = 0.45, 1.8
PRINTED_SPACE = 0.25
EVEN = 0.1  # Digits whose heights differ by less than this are taken for print.
DIGIT_ROOM, SIGN_ROOM = 0.6, 0.3  # In print, even a narrow 1 or a point takes this much.


def spaces_in(row: Row) -> list[str]:
    """What stands between each two marks: a space, or nothing."""
    if len(row.marks) < 2:
        return []
    names = np.array([mark.name for mark in row.marks])
    boxes = np.array([mark.box for mark in row.marks]) / row.height
    is_sign, is_print = np.isin(names, SIGNS), _is_print(boxes[np.strings.isdigit(names)])
    gaps = _gaps(boxes, rooms=np.where(is_sign, SIGN_ROOM, DIGIT_ROOM) * is_print)
    # By hand, the gaps round a sign say little about those between digits.
    by_sign = is_sign[1:] | is_sign[:-1]
    usual = gaps if is_print or by_sign.all() else gaps[~by_sign]
    spaces = (gaps > _least_space(usual, is_print)) & ~_within_a_number(gaps, names)
    return [" " if space else "" for space in spaces]


def _is_print(boxes: Array) -> bool:
    """Whether these digits stand between two lines."""
    if len(boxes) < 2:
        return False
    left, top, _, bottom = boxes.T
    line = np.interp(left, left[[0, -1]], bottom[[0, -1]])
    return bool(np.ptp(bottom - top) < EVEN and np.ptp(bottom - line) < EVEN)


def _gaps(boxes: Array, rooms: Array) -> Array:
    """Between neighbours, when each is widened to at least its room."""
    left, _, right, _ = boxes.T
    spare = (rooms - (right - left)).clip(0) / 2
    return (left[1:] - spare[1:] - np.maximum.accumulate(right + spare)[:-1]).clip(0)


def _least_space(gaps: Array, is_print: bool) -> float:
    narrow = float(np.quantile(gaps, 0.25, method="lower"))
    if narrow >= WIDE:
        return 1
    return narrow + PRINTED_SPACE if is_print and narrow < WIDER else 1.5 * narrow + WIDER


def _within_a_number(gaps: Array, names: Array) -> Array:
    """The gaps round a point or a comma that are no spaces, however wide."""
    before_point = np.isin(names[1:], [".", ","])
    # It belongs to the digit before it, unless it is much nearer to the next.
    leads = np.append(gaps[1:] < gaps[:-1] / 2, False)
    # A typewriter's point has as much room after it as before.
    is_centred = np.append(False, before_point[:-1] & (gaps[1:] < gaps[:-1] + PRINTED_SPACE))
    return (before_point & ~leads) | is_centred
