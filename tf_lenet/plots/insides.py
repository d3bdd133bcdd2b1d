"""Pictures of what a network has learned: its filters and its feature maps."""

import math

import numpy as np
from matplotlib.axes import Axes

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import show_shape
from tf_lenet.plots.style import Drawing, show_image, show_probabilities, styled

MAX_MAPS = 32  # More would be too small to see.
MAX_INPUT_MAPS = 8
WIDTH = 13  # Inches.
# These only move or rescale values, which makes no new picture.
UNSHOWN = layers.Flatten | layers.Dropout | layers.Pad | layers.Rescale


@styled
def filters(kernels: Arrays) -> Drawing:
    """`kernels` are [height, width, input maps, filters], by layer."""
    grids = [k[..., :MAX_INPUT_MAPS, :MAX_MAPS].transpose(2, 3, 0, 1) for k in kernels.values()]
    heights = [min(WIDTH / grid.shape[1], 1.6) * len(grid) for grid in grids]
    figure = Drawing((WIDTH, sum(heights) + 0.5 * len(grids) + 0.6))
    panels = figure.subplots(len(grids), height_ratios=heights, squeeze=False)[:, 0]
    for axes, grid, (name, kernel) in zip(panels, grids, kernels.items(), strict=True):
        _show_tiles(axes, grid)
        *size, inputs, outputs = kernel.shape
        title = f"{name}: {outputs} filters of {show_shape(tuple(size))}"
        title += f", a row for each of {inputs} input maps" if inputs > 1 else ""
        cut = grid.shape[:2] != (inputs, outputs)
        axes.set_title(title + (" (the first ones)" if cut else ""))
    figure.suptitle("Convolution filters: red weights are positive, blue ones negative")
    return figure


@styled
def feature_maps(
    architecture: Architecture, image: Array, outputs: Arrays, class_names: tuple[str, ...]
) -> Drawing:
    """`outputs` are each layer's, for one image."""
    names = [layer.name for layer in architecture.layers if not isinstance(layer, UNSHOWN)][:-1]
    grids = [_as_grid(outputs[name]) for name in names]
    heights = [1.7] + [
        min(WIDTH * 0.85 / grid.shape[1], 1.5) * len(grid) if outputs[name].ndim == 3 else 0.45
        for name, grid in zip(names, grids, strict=True)
    ]
    figure = Drawing((WIDTH, sum(heights) + 0.12 * len(heights) + 0.9))
    layout = figure.add_gridspec(len(heights), 2, height_ratios=heights, width_ratios=[1, 1.4])
    show_image(axes := figure.add_subplot(layout[0, 0]), image)
    _label(axes, "input", image)
    probabilities = outputs["probabilities"]
    show_probabilities(axes := figure.add_subplot(layout[0, 1]), probabilities, class_names)
    axes.set_ylabel("probability")
    for row, (name, grid) in enumerate(zip(names, grids, strict=True), 1):
        _show_tiles(axes := figure.add_subplot(layout[row, :]), grid)
        axes.set_aspect("equal" if outputs[name].ndim == 3 else "auto")
        axes.set_anchor("W")
        _label(axes, name, outputs[name])
    answer = class_names[probabilities.argmax()]
    figure.suptitle(f"Layer by layer to the answer {answer} ({probabilities.max():.1%})")
    return figure


def _label(axes: Axes, name: str, values: Array) -> None:
    text = f"{name}\n{show_shape(values.shape)}"
    axes.annotate(
        text, (0, 0.5), (-8, 0), "axes fraction", "offset points", ha="right", va="center"
    )


def _as_grid(values: Array) -> Array:
    """[rows, columns, height, width]: up to 16 maps to a row, or a dense layer as one strip."""
    if values.ndim == 1:
        return values.reshape(1, 1, 1, -1)
    maps = np.moveaxis(values[..., :MAX_MAPS], -1, 0)
    columns = min(len(maps), 16)
    blanks = [(0, -len(maps) % columns), (0, 0), (0, 0)]
    maps = np.pad(maps, blanks, constant_values=math.nan)
    return maps.reshape(-1, columns, *values.shape[:2])


def _show_tiles(axes: Axes, grid: Array) -> None:
    """Side by side with gaps, on one colour scale."""
    rows, columns, height, width = grid.shape
    tiles = np.pad(grid, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=math.nan)
    sheet = tiles.transpose(0, 2, 1, 3).reshape(rows * (height + 1), columns * (width + 1))
    top = np.nanmax(np.abs(grid)) or 1
    colours, bottom = ("RdBu_r", -top) if np.nanmin(grid) < 0 else ("magma", 0)
    axes.imshow(sheet[:-1, :-1], cmap=colours, vmin=bottom, vmax=top, interpolation="nearest")
    axes.set_axis_off()
