"""Pictures of a model's answers: its confusion matrix, its mistakes, and its reading of files."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from tf_lenet.arrays import Array
from tf_lenet.pictures.files import Picture
from tf_lenet.plots.style import (
    BLUE,
    ORANGE,
    Drawing,
    label_classes,
    show_image,
    show_probabilities,
    styled,
)

MAX_NUMBERED_CLASSES = 30
MAX_DIGITS = 12


class ReadMark(NamedTuple):
    text: str
    sure: bool
    box: tuple[int, int, int, int]
    seen: Array | None
    probabilities: Array | None  # None if it is no digit.


class ReadPicture(NamedTuple):
    title: str
    picture: Picture
    marks: Sequence[ReadMark]


@styled
def confusion(counts: Array, class_names: tuple[str, ...]) -> Drawing:
    classes = len(class_names)
    side = min(5 + 0.3 * classes, 16)
    figure = Drawing((side, side * 0.95))
    axes = figure.subplots()
    # On a linear scale the diagonal would hide every mistake.
    shade = LogNorm(0.5, max(counts.max(), 1))
    axes.imshow(np.ma.masked_equal(counts, 0), cmap="Blues", norm=shade)
    size = min(12, 500 / classes)
    for (row, column), count in np.ndenumerate(counts):
        if count and classes <= MAX_NUMBERED_CLASSES:
            colour = "white" if shade(count) > 0.6 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=10)
    label_classes(axes, class_names, size)
    axes.set_yticks(range(classes), class_names, size=size)
    axes.set(xlabel="The model's answer", ylabel="True class")
    figure.suptitle(f"{counts.trace():,} of {counts.sum():,} test images right")
    return figure


@styled
def mistakes(
    worst: Array, images: Array, labels: Array, probabilities: Array, class_names: tuple[str, ...]
) -> Drawing:
    """`worst` are the rows of all the mistakes, in the order to show them."""
    answers, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    figure = Drawing((13, 6.8))
    grid = figure.subplots(3, 8).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, row in zip(grid, worst, strict=False):
        show_image(axes, images[row])
        said, truth = class_names[answers[row]], class_names[labels[row]]
        axes.set_title(f"{said} ({confidence[row]:.0%})\nlabel: {truth}", size=11)
    figure.suptitle(
        f"The most confident of {len(worst):,} mistakes" if len(worst) else "No mistakes"
    )
    return figure


@styled
def readings(files: Sequence[ReadPicture], class_names: tuple[str, ...]) -> Drawing:
    """For each file: the picture with its boxes, what the network saw, and its probabilities."""
    digits = [[mark for mark in file.marks if mark.probabilities is not None] for file in files]
    columns = min(max(map(len, digits)), MAX_DIGITS)
    figure = Drawing((5 + 2.2 * columns, 3.8 * len(files)))
    rows = figure.subfigures(len(files), squeeze=False)[:, 0]
    for row, file, marks in zip(rows, files, digits, strict=True):
        row.suptitle(file.title)
        grid = row.add_gridspec(2, 1 + columns, width_ratios=[2.3] + [1] * columns)
        axes = row.add_subplot(grid[:, 0])
        show_image(axes, file.picture.pixels)
        for mark in file.marks:
            left, top, right, bottom = np.array(mark.box) / file.picture.scale - 0.5
            colour, line = (BLUE, "-") if mark.sure else (ORANGE, "--")
            size = right - left, bottom - top
            axes.add_patch(Rectangle((left, top), *size, fill=False, ec=colour, ls=line, lw=2))
        if len(marks) > columns:  # There is room for only some, and the doubtful ones matter most.
            shown = sorted(sorted(range(len(marks)), key=lambda place: marks[place].sure)[:columns])
            marks = [marks[place] for place in shown]
        for column, mark in enumerate(marks, 1):
            assert mark.seen is not None and mark.probabilities is not None
            axes = row.add_subplot(grid[0, column])
            show_image(axes, mark.seen)
            title = (
                f"{mark.text} ({mark.probabilities.max():.0%}{'' if mark.sure else ', not sure'})"
            )
            axes.set_title(title, color="black" if mark.sure else ORANGE)
            show_probabilities(row.add_subplot(grid[1, column]), mark.probabilities, class_names)
    return figure
