"""From the finder's maps of one level to separate marks, each with its own ink."""

import functools
from dataclasses import dataclass

import numpy as np
import scipy

from tf_lenet.arrays import Array, softmax
from tf_lenet.errors import LenetError
from tf_lenet.pictures.finder import CLASSES, run_finder
from tf_lenet.pictures.levels import Level
from tf_lenet.pictures.measures import Levels

MIN_CENTRE = 0.2  # How near a centre the finder must take a peak to be.
INKED = 0.15
REACH = 6  # Pixels. Ink that points further than this from every centre is nobody's.
MAX_CANDIDATES = 5_000


@dataclass(frozen=True)
class Mark:
    y: float  # Of its centre. These, and the box, are in the picture's pixels.
    x: float
    box: tuple[float, ...]  # Left, top, right, bottom.
    chances: Array  # Of each of the finder's classes.
    clarity: float  # In 0..1: how sharply the finder could place its centre.
    strength: float  # The share of the paper's light that its ink takes.
    ink: Levels  # In its box, at the level's size.

    @property
    def name(self) -> str:
        return CLASSES[self.chances[:-1].argmax()]

    @property
    def worth(self) -> float:
        return self.clarity * float(self.chances[:-1].max())

    @property
    def height(self) -> float:
        return self.box[3] - self.box[1]

    @functools.cached_property
    def lean(self) -> float:
        """How far its ink goes to the right for each pixel that it goes up."""
        moments = np.cov(
            np.indices(self.ink.shape).reshape(2, -1), aweights=self.ink.ravel(), ddof=0
        )
        return float(-moments[0, 1] / max(moments[0, 0], 1))


def find_marks(level: Level) -> list[Mark]:
    height, width = level.image.shape
    maps = run_finder(level.image[None])
    centres = scipy.special.expit(maps.centres[0])
    peaks = np.argwhere(
        (centres > MIN_CENTRE) & (centres == scipy.ndimage.maximum_filter(centres, (5, 3)))
    )
    if not len(peaks):
        return []
    if len(peaks) > MAX_CANDIDATES:
        raise LenetError(f"Too much detail (over {MAX_CANDIDATES:,} marks). Crop to the digits.")
    places = _refined(peaks, centres)
    # The classes' map has half the detail, so each centre lies between four of its cells.
    logits = [
        scipy.ndimage.map_coordinates(each, (places.T - 1.5) / 4, order=1, mode="nearest")
        for each in np.moveaxis(maps.classes[0], 2, 0)
    ]
    chances = softmax(np.transpose(logits))

    # Each inked pixel points at its mark's centre, and goes to the peak that is nearest there.
    ink = scipy.special.expit(maps.ink[0, :height, :width])
    ys, xs = np.nonzero(ink > INKED)
    pointed = np.stack([ys, xs], axis=1) // 2 * 2 + 0.5 + maps.offsets[0, ys // 2, xs // 2]
    _, nearest = scipy.spatial.KDTree(places).query(pointed, distance_upper_bound=REACH)
    owners = np.zeros((height, width), np.int32)
    owners[ys, xs] = np.where(nearest < len(places), nearest + 1, 0)

    marks = []
    for index, box in enumerate(scipy.ndimage.find_objects(owners)):
        if box is None:
            continue
        own = ink[box] * (owners[box] == index + 1)
        if own.max() < 0.5 or chances[index, -1] > 0.5:
            continue
        rows, columns = box
        marks.append(
            Mark(
                y=(places[index, 0] + 0.5) / level.zoom,
                x=(places[index, 1] + 0.5) / level.zoom,
                box=tuple(
                    np.array([columns.start, rows.start, columns.stop, rows.stop]) / level.zoom
                ),
                chances=chances[index],
                clarity=float(centres[*peaks[index]]),
                strength=float((level.darkness[box] * own).sum() / own.sum()),
                ink=np.minimum(own / np.quantile(own[own > INKED], 0.7), 1),  # A faint pen's too.
            )
        )
    return marks


def _refined(peaks: Array, centres: Array) -> Array:
    """Each peak's place in the level's pixels: the mean of the nine cells round it, by weight."""
    steps = np.argwhere(np.ones((3, 3))) - 1
    cells = peaks[:, None] + steps
    weights = np.pad(centres, 1)[cells[..., 0] + 1, cells[..., 1] + 1]
    return 2 * (cells * weights[..., None]).sum(axis=1) / weights.sum(axis=1)[:, None] + 0.5
