"""Takes the paper away in a photo, where it has shadows and grain and may lie on a table."""

import numpy as np
from PIL import Image
from scipy import ndimage

from tf_lenet.pictures.measures import Levels, Mask, border, grain, quantile

# Windows in which to look for paper, as shares of the shorter side. One must be wider than a
# stroke, and the narrower it is, the better it follows a shadow.
WINDOWS = (1 / 16, 1 / 6, 1 / 2)
GRAINY = 1.0  # Grey levels between neighbouring pixels beyond which a picture needs smoothing.
SHARP = 12  # Grey levels across two pixels. Ink's edges are steeper; a soft shadow's are not.
DARKEST_PAPER = 32  # Making up for shadows darker than this would only amplify the grain.
COARSE_SIDE = 32  # At this size the strokes are gone, and the lighting and the sheet remain.


def subtract_uneven_paper(grey: Levels) -> Levels:
    """How far each pixel stands out from the paper near it, in grey levels."""
    if np.abs(np.diff(grey.ravel())).mean() > GRAINY:
        grey = ndimage.gaussian_filter(grey, 1)
    coarse = np.asarray(Image.fromarray(grey).reduce(max(min(grey.shape) // COARSE_SIDE, 1)))
    sheet = _sheet_on_table(coarse)
    if sheet is None and not _ink_is_dark(grey, coarse):
        # Light ink on a dark ground, such as chalk, is dark ink in the negative.
        marks = _paper_behind(-grey) + grey
        return marks - quantile(marks, 0.5)

    paper = _paper_behind(grey)
    marks = paper - grey
    if sheet is None:
        marks -= quantile(marks, 0.5)
    else:
        on_sheet = _enlarged(sheet.astype(np.float32), grey) > 0.5
        marks = np.where(on_sheet, marks - quantile(marks[on_sheet], 0.5), 0)
    # A shadow dims ink and paper by the same factor. Undo that, but leave the grain as it is.
    brightened = marks * paper.mean() / np.maximum(paper, DARKEST_PAPER)
    return np.where(marks > max(SHARP, 6 * grain(marks)), brightened, marks)


def _paper_behind(grey: Levels) -> Levels:
    """Fills in dark strokes, with the narrowest window that leaves no sharp edge of them."""
    *narrower, widest = (max(round(share * min(grey.shape)), 5) for share in WINDOWS)
    safest = _fill_in(grey, widest)
    # A stroke on a steep shadow leaves a faint edge with any window, so only strong ones count.
    edges = np.abs(_steps(safest - grey))
    sharp = max(SHARP, quantile(edges[edges > SHARP], 0.75) / 2) if edges.max() > SHARP else SHARP
    for window in narrower:
        paper = _fill_in(grey, window)
        if (np.abs(_steps(safest - paper)) > sharp).sum() < 2 * window:
            return paper
    return safest


def _fill_in(grey: Levels, window: int) -> Levels:
    """Fills in dark marks narrower than the window. Slopes and the edges of shadows stay.

    This is a morphological closing. A maximum filter wipes out the narrow dark marks, and a minimum
    filter then restores the wide ones to their size.
    """
    margin = window // 2  # What is dark at the border, such as a shadow, goes on beyond it.
    filled: Levels = ndimage.grey_closing(np.pad(grey, margin, mode="edge"), window)
    return filled[margin:-margin, margin:-margin]


def _ink_is_dark(grey: Levels, coarse: Levels) -> bool:
    """Whether the writing is darker than its ground, by which kind of mark has the sharper edges.

    A mark must be both narrow and unlike most of what is near it. Narrow alone would not do, since
    the paper inside the loops of an 8 is narrow too.
    """
    window = max(min(grey.shape) // 4, 5)
    usual = _enlarged(ndimage.median_filter(coarse, COARSE_SIDE // 3), grey)
    darker = np.minimum(_fill_in(grey, window), usual) - grey
    lighter = grey - np.maximum(-_fill_in(-grey, window), usual)
    return _sharpness(darker.clip(min=0)) >= _sharpness(lighter.clip(min=0))


def _sheet_on_table(coarse: Levels) -> Mask | None:
    """The inside of a large light patch with something much darker around it, if there is one."""
    coarse = ndimage.grey_closing(coarse, 3)
    table, paper = quantile(border(coarse), 0.75), quantile(coarse, 0.9)
    if table > 0.7 * paper:
        return None
    light = coarse > (table + paper) / 2
    around = ndimage.binary_dilation(light, iterations=2) & ~ndimage.binary_dilation(light)
    solid = ndimage.binary_opening(light, np.ones((COARSE_SIDE // 3,) * 2))
    # A vignette also has a light middle, but it has no edge.
    if not solid.any() or not around.any() or np.median(coarse[around]) > 0.7 * paper:
        return None
    sheet = ndimage.binary_fill_holes(ndimage.binary_propagation(solid, mask=light))
    inside: Mask = ndimage.binary_erosion(sheet)
    return inside


def _enlarged(coarse: Levels, like: Levels) -> Levels:
    return np.asarray(Image.fromarray(coarse).resize(like.shape[::-1], Image.Resampling.BILINEAR))


def _steps(levels: Levels) -> Levels:
    """The differences across two pixels, both down and sideways, in one flat array."""
    return np.concatenate([levels[2:] - levels[:-2], levels[:, 2:] - levels[:, :-2]], axis=None)


def _sharpness(marks: Levels) -> float:
    """Fourth powers let a few steep steps outweigh any amount of grain."""
    return float(np.square(np.square(_steps(marks))).sum())
