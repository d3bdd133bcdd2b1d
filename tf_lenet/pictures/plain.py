"""Tells ink from paper where there is nothing else: in drawings, scans and data sets' images.

It works on a whole stack of pictures at once, since a folder may hold 50,000.
"""

import numpy as np
import scipy

from tf_lenet.arrays import Array
from tf_lenet.pictures.measures import Mask, border

MIN_CONTRAST = 12  # Grey levels. Fainter marks are JPEG artefacts or show through from overleaf.
ABOVE_GRAIN = 6  # Standard deviations. Grain stays below this, even in a million pixels.
STRONG = 100  # Grey levels. A mark this strong is ink, however grainy the paper.
FAINT = 0.15  # Marks below this share of the strongest do not count towards the ink's level.
NARROW = 2.5  # A picture this many times as tall as it is wide holds a tightly cropped 1.


def plain_ink(greys: Array) -> Array:
    """Turns uint8 [N, height, width] into 0 for paper and 1 for full ink. A blank one is all 0."""
    count = len(greys)
    flat = greys.reshape(count, -1)
    middle = (flat.min(axis=1).astype(np.int16) + flat.max(axis=1) + 1) // 2
    dark = greys < middle.astype(np.uint8)[:, None, None]
    inverted = _dark_tone_is_ink(dark)
    light_ink = greys ^ (inverted * np.uint8(255))[:, None, None]
    tones = np.sort(light_ink.reshape(count, -1).astype(np.int16), axis=1)

    def tone_at(ranks: Array) -> Array:
        return tones[np.arange(count), ranks.astype(int).clip(0, tones.shape[1] - 1)]

    def up_to(levels: Array) -> Array:
        return np.count_nonzero(tones <= levels.astype(np.int16)[:, None], axis=1)

    # Soft edges of strokes are counted as paper, so its true level is a little short of the median.
    paper = tone_at(0.4 * up_to((tones[:, 0] + tones[:, -1]) // 2))
    # Ink only adds, so what lies below the paper is noise; 32% of that is one deviation below.
    below = up_to(paper - 1)
    noise = np.where(below > tones.shape[1] / 20, paper - tone_at(0.32 * below), 0)
    floor = np.clip(ABOVE_GRAIN * noise, MIN_CONTRAST, STRONG)
    strongest = tones[:, -1] - paper
    # The maximum would not do for full ink: a speck of dirt can outdo a pencil.
    weak = up_to(paper + np.maximum(floor, FAINT * strongest))
    level = np.maximum(tone_at(weak + 0.9 * (tones.shape[1] - weak)) - paper, 1)
    cut = np.where(strongest > floor, np.minimum(4 * noise, level / 2), np.inf)

    paper, level, cut = (value.astype(np.float32)[:, None, None] for value in (paper, level, cut))
    marks = light_ink - paper
    marks *= marks > cut
    marks /= level
    return np.minimum(marks, 1, out=marks)


def _dark_tone_is_ink(dark: Mask) -> Mask:
    """The paper is the tone of the border, unless the digit is cropped so as to cover that."""
    on_border = border(dark).mean(axis=1)
    answers = on_border < 0.5
    for index in np.flatnonzero((on_border > 0.05) & (on_border < 0.95)):
        answers[index] = _dark_tone_is_cropped_ink(dark[index], on_border[index])
    return answers


def _dark_tone_is_cropped_ink(dark: Mask, on_border: float) -> bool:
    height, width = dark.shape
    mixed = 0.25 < on_border < 0.75 or (on_border < 0.5) != (dark.mean() < 0.5)
    if mixed and 0.1 < on_border < 0.9:
        # Such a digit reaches all four sides, and so cuts the paper into pieces that cannot.
        dark_spans, light_spans = _joins_all_sides(dark), _joins_all_sides(~dark)
        if dark_spans != light_spans:
            return dark_spans
    # In a tightly cropped 1, the ink is the tone that runs down the middle.
    middle = dark[:, width // 2].mean()
    if height > NARROW * width and not 0.1 < middle < 0.9:
        return bool(middle > 0.5)
    return on_border < 0.5


def _joins_all_sides(mask: Mask) -> bool:
    height, width = mask.shape
    return (slice(0, height), slice(0, width)) in scipy.ndimage.find_objects(
        scipy.ndimage.label(mask)[0]
    )
