"""Takes the paper away where it is plain: in drawings, scans and close-ups, of either polarity."""

import numpy as np
from scipy import ndimage

from tf_lenet.pictures.measures import Levels, Mask, border, bounds, quantile, stroke_width

# How far plain paper may vary, as a share of the ink's contrast. A close-up is allowed more, as it
# shows too little paper to work out the lighting from.
TOLERANCE = 0.08
CLOSE_UP_TOLERANCE = 0.3
ONE_TONE = 0.7  # If most of the ink is weaker than this share of the strongest, it is a shadow.
CLOSE_UP_SPAN = 0.85  # The share of its picture's height or width that a close-up's ink spans.
CLOSE_UP_FILL = 0.12  # The share of its box that the ink fills. Scattered marks fill less.
CLOSE_UP_STROKE = 0.04  # As a share of the shorter side. Ruling is thinner.
STOUT = 0.42  # A patch this wide, as a share of its length, is a shadow or a sheet: not a stroke.
SHEET_FILL = 0.75  # No digit but a 1 fills this much of its box.
NARROW = 2.5  # A picture this many times as tall as it is wide holds a tightly cropped 1.


def subtract_plain_paper(grey: Levels) -> Levels:
    """How far each pixel stands out from the paper, if the picture has just two tones."""
    dark = grey < (grey.min() + grey.max()) / 2
    # Soft edges of strokes are counted as paper, so its true level is a little past the median.
    if _dark_tone_is_ink(dark):
        return quantile(grey[~dark], 0.6) - grey
    return grey - quantile(grey[dark], 0.4)


def paper_was_plain(marks: Levels) -> bool:
    """Whether the marks from `subtract_plain_paper` are only strokes, with no shadow or table."""
    contrast = marks.max()
    ink = marks > contrast / 2
    if quantile(marks[ink], 0.5) < ONE_TONE * contrast:
        return False
    box = ink[bounds(ink)]
    close_up = _is_close_up(box, ink)
    if border(ink).any() and not close_up:
        return False
    paper = marks[~ndimage.maximum_filter(ink, 5)]
    tolerance = CLOSE_UP_TOLERANCE if close_up else TOLERANCE
    if paper.size and quantile(np.abs(paper), 0.97) > tolerance * contrast:
        return False
    if box.mean() > SHEET_FILL and len(box) < 2 * box.shape[1]:  # A sheet on a dark table.
        return False
    # A minimum filter leaves something only where a square of this side fits inside the ink.
    stout = round(STOUT * min(max(box.shape), 2 * len(box))) + 1
    return not ndimage.minimum_filter(box, stout, mode="constant").any()


def _is_close_up(box: Mask, ink: Mask) -> bool:
    return bool(
        max(np.divide(box.shape, ink.shape)) > CLOSE_UP_SPAN
        and box.mean() > CLOSE_UP_FILL
        and stroke_width(box.astype(np.float32)) > CLOSE_UP_STROKE * min(ink.shape)
    )


def _dark_tone_is_ink(dark: Mask) -> bool:
    """The paper is the tone of the border, unless the digit is cropped so as to cover that."""
    height, width = dark.shape
    on_border = border(dark).mean()
    mixed = 0.25 < on_border < 0.75 or (on_border < 0.5) != (dark.mean() < 0.5)
    if mixed and 0.1 < on_border < 0.9:
        # Such a digit reaches all four sides, and so cuts the paper into pieces that cannot.
        dark_spans, light_spans = _joins_all_sides(dark), _joins_all_sides(~dark)
        if dark_spans != light_spans:
            return dark_spans
    # In a tightly cropped 1, the ink is the tone that runs down the middle.
    middle = dark[:, width // 2].mean()
    if height > NARROW * width and 0.05 < on_border < 0.95 and not 0.1 < middle < 0.9:
        return bool(middle > 0.5)
    return bool(on_border < 0.5)


def _joins_all_sides(mask: Mask) -> bool:
    height, width = mask.shape
    return (slice(0, height), slice(0, width)) in ndimage.find_objects(ndimage.label(mask)[0])
