"""Pictures of training: a sample image, a run's curves, and a sweep's comparison."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tf_lenet.arrays import Array
from tf_lenet.plots.style import BLUE, GREY, ORANGE, Drawing, show_image, styled

History = Sequence[Mapping[str, float]]

MAX_VARIANTS = 40
MAX_CURVES = 10  # As many as there are colours.
PANELS = {"loss": "Loss", "accuracy": "Accuracy"}
LINES = {
    "batch": ("next batch", GREY, "o"),
    "train": ("training", BLUE, "o-"),
    "validation": ("validation", ORANGE, "o-"),
    "test": ("test", ORANGE, "o-"),
}


@styled
def sample(image: Array, class_name: str) -> Drawing:
    figure = Drawing((3.5, 3.5))
    axes = figure.subplots()
    show_image(axes, image)
    axes.set_title(f"Label: {class_name}")
    return figure


@styled
def curves(history: History, title: str) -> Drawing:
    """`history` is a run record's: a row for each epoch, or for each hundredth step."""
    by_epoch = "epoch" in history[0]
    along = "epoch" if by_epoch else "examples"
    panels = PANELS | ({"top5_accuracy": "Top-5"} if by_epoch else {})
    figure = Drawing((13 if by_epoch else 10, 4.2))
    for axes, key in zip(_panels(figure, panels, along), panels, strict=True):
        # Dropout and distortions are on for "train", and off for the blog's "next batch".
        for split, (name, colour, style) in LINES.items():
            xs, ys = _points(history, along, f"{split}_{key}")
            if xs:
                axes.plot(xs, ys, style, color=colour, ms=3, label=name)
    figure.axes[0].legend()
    figure.suptitle(title)
    return figure


@styled
def overlaid(ranked: Mapping[str, Sequence[History]]) -> Drawing:
    """The validation curves of each variant's runs, in a colour to a variant."""
    figure, labels = (
        Drawing((11, 4.6 + 0.15 * min(len(ranked), MAX_CURVES))),
        list(ranked)[:MAX_CURVES],
    )
    titles = {key: f"Validation {title.lower()}" for key, title in PANELS.items()}
    lines = {}
    for axes, key in zip(_panels(figure, titles, "examples"), titles, strict=True):
        for place, label in enumerate(labels):
            for history in ranked[label]:
                points = _points(history, "examples", f"validation_{key}")
                (lines[label],) = axes.plot(*points, "o-", color=f"C{place}", ms=2, alpha=0.8)
    title = f"The best {MAX_CURVES} of {len(ranked)}" if len(ranked) > MAX_CURVES else None
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=2, title=title)
    return figure


def _panels(figure: Drawing, titles: Mapping[str, str], along: str) -> Iterator[Axes]:
    for axes, (key, title) in zip(figure.subplots(1, len(titles)), titles.items(), strict=True):
        axes.set(title=title, xlabel="Epoch" if along == "epoch" else "Examples seen")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if key != "loss":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        yield axes


def _points(history: History, along: str, key: str) -> tuple[list[float], list[float]]:
    rows = [row for row in history if key in row]
    return [row[along] for row in rows], [row[key] for row in rows]


@styled
def comparison(ranked: dict[str, list[float]]) -> Drawing:
    """Each variant's validation accuracies, the best at the top."""
    labels = list(ranked)[:MAX_VARIANTS]
    figure = Drawing((7 + 0.1 * max(map(len, labels)), 1.8 + 0.4 * len(labels)))
    axes = figure.subplots()
    for place, label in enumerate(labels):
        accuracies = ranked[label]
        (seeds,) = axes.plot(accuracies, [place] * len(accuracies), "o", color=GREY)
        (mean,) = axes.plot(statistics.mean(accuracies), place, "D", color=BLUE)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Validation accuracy", ylim=(len(labels) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend([mean, seeds], ["mean", "one seed"], loc="outside upper right", ncols=2)
    return figure
