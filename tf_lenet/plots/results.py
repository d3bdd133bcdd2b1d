"""Pictures of a model's answers: its confusion matrix, its mistakes, and its reading of files."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tf_lenet.arrays import Array
from tf_lenet.pictures.files import Picture
from tf_lenet.plots.style import ORANGE, as_file, label_classes, show_image, show_probabilities

MAX_NUMBERED_CLASSES = 30
MAX_DIGITS = 12


class ReadPicture(NamedTuple):
    title: str
    picture: Picture
    boxes: Sequence[tuple[int, int, int, int]]
    seen: Sequence[Array]
    probabilities: Sequence[Array]


@as_file
def confusion(counts: Array, class_names: tuple[str, ...]) -> Figure:
    classes = len(class_names)
    side = min(5 + 0.3 * classes, 16)
    figure = Figure((side, side * 0.95))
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


@as_file
def mistakes(
    images: Array, labels: Array, probabilities: Array, class_names: tuple[str, ...]
) -> Figure:
    answers, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = np.flatnonzero(answers != labels)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")]
    figure = Figure((13, 6.8))
    grid = figure.subplots(3, 8).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, row in zip(grid, worst, strict=False):
        show_image(axes, images[row])
        said, truth = class_names[answers[row]], class_names[labels[row]]
        axes.set_title(f"{said} ({confidence[row]:.0%})\nlabel: {truth}", size=11)
    figure.suptitle(
        f"The most confident of {len(wrong):,} mistakes" if len(wrong) else "No mistakes"
    )
    return figure


@as_file
def readings(files: Sequence[ReadPicture], class_names: tuple[str, ...]) -> Figure:
    """For each file: the picture with its boxes, what the network saw, and its probabilities."""
    columns = min(max(len(file.boxes) for file in files), MAX_DIGITS)
    figure = Figure((5 + 2.2 * columns, 3.8 * len(files)))
    for row, file in zip(figure.subfigures(len(files), squeeze=False)[:, 0], files, strict=True):
        row.suptitle(file.title)
        grid = row.add_gridspec(2, 1 + columns, width_ratios=[2.3] + [1] * columns)
        axes = row.add_subplot(grid[:, 0])
        show_image(axes, file.picture.pixels)
        for box in file.boxes:
            left, top, right, bottom = np.array(box) / file.picture.scale - 0.5
            frame = Rectangle((left, top), right - left, bottom - top, fill=False, ec=ORANGE, lw=2)
            axes.add_patch(frame)
        for column, image in enumerate(file.seen[:columns]):
            probabilities = file.probabilities[column]
            axes = row.add_subplot(grid[0, 1 + column])
            show_image(axes, image)
            axes.set_title(f"{class_names[probabilities.argmax()]} ({probabilities.max():.0%})")
            show_probabilities(row.add_subplot(grid[1, 1 + column]), probabilities, class_names)
    return figure
