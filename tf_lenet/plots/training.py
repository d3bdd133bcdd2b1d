"""Pictures of training: a sample image, a run's curves, and a sweep's comparison."""

import statistics
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tf_lenet.arrays import Array
from tf_lenet.plots.style import BLUE, GREY, ORANGE, as_file, show_image

MAX_VARIANTS = 40


@as_file
def sample(image: Array, class_name: str) -> Figure:
    figure = Figure((3.5, 3.5))
    axes = figure.subplots()
    show_image(axes, image)
    axes.set_title(f"Label: {class_name}")
    return figure


@as_file
def curves(history: Sequence[Mapping[str, float]], title: str) -> Figure:
    """`history` is a run record's: a row for each epoch, or for each hundredth step."""
    if "epoch" not in history[0]:
        figure = Figure((8, 4.5))
        axes = figure.subplots()
        examples = [row["examples"] for row in history]
        axes.plot(examples, [row["batch_accuracy"] for row in history], "o-", color=BLUE, ms=4)
        axes.set(xlabel="Examples seen", ylabel="Accuracy on the next batch", ylim=(0, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    else:
        figure = Figure((13, 4.2))
        held_out = "validation" if "validation_loss" in history[0] else "test"
        panels = {"loss": "Cross-entropy", "accuracy": "Top-1", "top5_accuracy": "Top-5"}
        for axes, (key, name) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            for split, colour in ("train", BLUE), (held_out, ORANGE):
                values = [row[f"{split}_{key}"] for row in history]
                epochs = [row["epoch"] for row in history]
                axes.plot(epochs, values, "o-", color=colour, ms=3, label=split)
            axes.set(title=name, xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            if key != "loss":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(alpha=0.3)
            axes.legend()
    figure.suptitle(title)
    return figure


@as_file
def comparison(ranked: dict[str, list[float]]) -> Figure:
    """Each variant's validation accuracies, the best at the top."""
    labels = list(ranked)[:MAX_VARIANTS]
    figure = Figure((7 + 0.1 * max(map(len, labels)), 1.8 + 0.4 * len(labels)))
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
