"""Tells ink from paper, ruling and grain."""

import numpy as np

from tf_lenet.errors import LenetError
from tf_lenet.pictures.lighting import subtract_uneven_paper
from tf_lenet.pictures.measures import Levels, grain, quantile
from tf_lenet.pictures.paper import paper_was_plain, subtract_plain_paper
from tf_lenet.pictures.ruling import erase_ruling

THUMBNAIL_SIDE = 40  # A picture no larger than this has no room for shadows or ruling.
MIN_CONTRAST = 12  # Grey levels. Fainter marks are JPEG artefacts or show through from overleaf.
ABOVE_GRAIN = 6  # Standard deviations. Grain stays below this, even in a million pixels.
STRONG = 100  # Grey levels. A mark this strong is ink, however grainy the paper.
FAINT = 0.15  # Marks below this share of the ink's level can do no harm.

NO_INK = "No ink found: the picture looks blank. Write larger, or with a darker pen."


def find_ink(grey: Levels) -> Levels:
    """Turns grey levels into 0 for paper and 1 for full ink."""
    if np.ptp(grey) <= MIN_CONTRAST:
        raise LenetError(NO_INK)
    marks = subtract_plain_paper(grey)
    if max(grey.shape) > THUMBNAIL_SIDE and not paper_was_plain(marks):
        marks = subtract_uneven_paper(grey)

    noise = grain(marks)
    floor = max(MIN_CONTRAST, min(ABOVE_GRAIN * noise, STRONG))
    if marks.max() > floor:
        marks = erase_ruling(marks, max(floor / 2, FAINT * _ink_level(marks, floor)))
    if marks.max() <= floor:
        raise LenetError(NO_INK)
    level = _ink_level(marks, floor)
    return np.where(marks > min(4 * noise, level / 2), np.minimum(marks / level, 1), 0)


def _ink_level(marks: Levels, floor: float) -> float:
    """The strength of full ink. The maximum would not do: a speck of dirt can outdo a pencil."""
    return quantile(marks[marks > max(floor, FAINT * marks.max())], 0.9)
