"""A picture at many sizes, as the finder is given it: how far each pixel stands out from its paper.

The finder knows digits of about 14 to 31 pixels, so it is shown a pyramid of sizes. Any row of
writing is the right size at one level of that, or at two.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy
from PIL import Image

from tf_lenet.arrays import Array
from tf_lenet.pictures.measures import Levels

STEP = 1.45  # Between the levels' sides.
SMALLEST_SIDE = 24  # At the first level, a digit that fills the picture is this tall...
MAX_ZOOM = 2.2  # ...and at the last, one of 8 pixels is large enough.
MAX_PIXELS = 1_100_000
PAPER_WINDOW = 15  # Pixels. Wider than the boldest stroke of a digit that the finder reads.
INK_WINDOW = 41  # About two digits.
DARKEST_PAPER = 48  # Making up for shadows darker than this would only amplify the grain.
FAINTEST = 0.04  # As a share of the paper's brightness. Nothing fainter is brought to full ink...
FAINT_SHARE = 0.3  # ...nor is anything this much fainter than the picture's strongest mark.
BOTH_WAYS = 30_000  # Pixels. A level up to this size is tried for light ink as well as for dark.


class Level(NamedTuple):
    zoom: float  # Its size over the picture's.
    light_ink: bool
    darkness: Levels
    image: Levels  # What the finder is given.


def zooms_for(height: int, width: int) -> list[float]:
    largest = min(MAX_ZOOM, math.sqrt(MAX_PIXELS / (height * width)))
    smallest = min(SMALLEST_SIDE / height, largest)
    return [smallest * STEP**n for n in range(int(math.log(largest / smallest, STEP)) + 1)]


def levels_of(grey: Array, zooms: list[float], may_be_light: bool = True) -> Iterator[Level]:
    """`grey` is uint8 [height, width]. A level with nothing on it is left out."""
    picture = Image.fromarray(grey)
    for zoom in zooms:
        size = max(round(zoom * picture.width), 1), max(round(zoom * picture.height), 1)
        resized = np.asarray(picture.resize(size, Image.Resampling.BICUBIC), np.float32)
        tones = (False, True) if resized.size <= BOTH_WAYS else (_has_light_ink(resized),)
        for light_ink in tones if may_be_light else (False,):
            dark = darkness(255 - resized if light_ink else resized)
            if (strongest := float(dark.max())) > FAINTEST / 2:
                yield Level(zoom, light_ink, dark, standing_out(dark, strongest))


def darkness(grey: Levels) -> Levels:
    """The share of the paper's light that each pixel lacks. A shadow dims both, and cancels out.

    The paper is a morphological closing: a maximum filter wipes out the narrow dark marks, and a
    minimum filter then restores the wide ones, such as a desk or a finger, to their size.
    """
    paper = scipy.ndimage.grey_closing(grey, PAPER_WINDOW, mode="nearest")
    return (paper - grey) / np.maximum(paper, DARKEST_PAPER)


def standing_out(dark: Levels, strongest: float) -> Levels:
    """Darkness in 0..1, where 1 is the strongest ink nearby."""
    nearby = scipy.ndimage.uniform_filter(
        scipy.ndimage.maximum_filter(dark, INK_WINDOW), INK_WINDOW // 2
    )
    return dark / np.maximum(nearby, max(FAINTEST, FAINT_SHARE * strongest))


def _has_light_ink(grey: Levels) -> bool:
    """Strokes are few, and far from the mean round them, so they skew the differences from it."""
    differences = grey - scipy.ndimage.uniform_filter(grey, PAPER_WINDOW)
    return bool((differences * differences * differences).sum() > 0)
