"""The finder: a small network that is slid over a picture, and says where the marks are.

LeCun and others (1998) read strings by sliding LeNet-5 along them, as convolutions share the work
between neighbouring places. This one slides both ways, and also says which ink is whose, so that
any model can be shown each digit alone. It runs in NumPy, so preparing pictures needs no engine.
"""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tf_lenet.arrays import Array, Arrays, as_floats, softmax

WEIGHTS_FILE = Path(__file__).parents[1] / "data" / "finder" / "weights.npz"

# What may be centred at a place. OTHER is any other character; TURNED is a digit on its side.
OTHER, TURNED, NOTHING = "?", "turned", "nothing"
CLASSES = (*"0123456789", ".", ",", "-", OTHER, TURNED, NOTHING)
STRIDE = 8  # Of the coarsest maps. The input's sides are multiples of it.
OFFSET_UNIT = 8  # Pixels.

# By name: the kernel's side, the maps in and out, and the stride.
LAYERS = {
    "half": (5, 1, 32, 2),
    "quarter1": (3, 32, 48, 2),
    "quarter2": (3, 48, 48, 1),
    "eighth1": (3, 48, 96, 2),
    "eighth2": (3, 96, 96, 1),
    "eighth3": (3, 96, 96, 1),
    "eighth4": (3, 96, 96, 1),
    "to_quarter": (1, 96, 4 * 48, 1),
    "quarter3": (3, 48, 48, 1),
    "classes": (1, 48, len(CLASSES), 1),
    "to_half": (1, 48, 4 * 32, 1),
    "pixels": (1, 32, 4 + 1 + 2, 1),
}


class Maps(NamedTuple):
    """All but the offsets are logits."""

    ink: Any  # [N, height, width]: whether a mark's stroke is here, rather than paper or ruling.
    centres: Any  # [N, height / 2, width / 2]: how near a mark's centre is.
    offsets: Any  # [N, height / 2, width / 2, 2]: down and right to the centre of this ink's mark.
    classes: Any  # [N, height / 4, width / 4, CLASSES]


class Operations(NamedTuple):
    """NumPy's for reading, and TensorFlow's for training."""

    convolve: Callable[[Any, Any, Any, int], Any]  # Maps, kernel, bias, stride.
    relu: Callable[[Any], Any]
    depth_to_space: Callable[[Any], Any]  # Four maps become one of twice the height and width.


def forward(images: Any, weights: Mapping[str, Any], do: Operations) -> Maps:
    """`images` are [N, height, width, 1]. It narrows and widens again, as a U-Net does."""

    def layer(name: str, maps: Any) -> Any:
        return do.convolve(maps, weights[f"w_{name}"], weights[f"b_{name}"], LAYERS[name][3])

    half = do.relu(layer("half", images))
    quarter = do.relu(layer("quarter2", do.relu(layer("quarter1", half))))
    eighth = do.relu(layer("eighth1", quarter))
    for name in "eighth2", "eighth3", "eighth4":
        eighth = do.relu(eighth + layer(name, eighth))
    quarter = do.relu(quarter + do.depth_to_space(layer("to_quarter", eighth)))
    quarter = do.relu(quarter + layer("quarter3", quarter))
    pixels = layer("pixels", do.relu(half + do.depth_to_space(layer("to_half", quarter))))
    ink = do.depth_to_space(pixels[..., :4])[..., 0]
    return Maps(ink, pixels[..., 4], pixels[..., 5:] * OFFSET_UNIT, layer("classes", quarter))


def run_finder(images: Array) -> Maps:
    """`images` are [N, height, width], as `levels.standing_out` gives them."""
    spare = [(0, 0), *((0, -side % STRIDE) for side in images.shape[1:])]
    return forward(np.pad(images, spare)[..., None], _weights(), NUMPY)


def chances_of(images: Array) -> Array:
    """[N, CLASSES], for characters that are already in MNIST's style: uint8 [N, 28, 28, 1]."""
    maps = run_finder(as_floats(images[..., 0]))
    y, x = np.divmod(maps.centres.reshape(len(images), -1).argmax(axis=1), maps.centres.shape[2])
    return softmax(maps.classes[np.arange(len(images)), y // 2, x // 2])


@functools.cache
def _weights() -> Arrays:
    with np.load(WEIGHTS_FILE) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def _convolve(maps: Array, kernel: Array, bias: Array, stride: int) -> Array:
    """Each patch times the kernel, with TensorFlow's "same" padding."""
    side, _, inputs, outputs = kernel.shape
    count, height, width, _ = maps.shape
    if side == 1:
        products = maps.reshape(-1, inputs) @ kernel[0, 0]
        return np.add(products, bias, out=products).reshape(count, height, width, outputs)
    before = (side - stride) // 2
    padded = np.zeros((count, height + side - stride, width + side - stride, inputs), np.float32)
    padded[:, before : before + height, before : before + width] = maps
    patches = sliding_window_view(padded, kernel.shape[:3], (1, 2, 3))[:, ::stride, ::stride, 0]
    result = np.empty((*patches.shape[:3], outputs), np.float32)
    rows = max(1024 // (count * result.shape[2]), 1)  # Few enough patches to stay in the cache.
    for top in range(0, result.shape[1], rows):
        band = result[:, top : top + rows]
        flat = patches[:, top : top + rows].reshape(-1, side * side * inputs)
        np.add((flat @ kernel.reshape(-1, outputs)).reshape(band.shape), bias, out=band)
    return result


def _depth_to_space(maps: Array) -> Array:
    count, height, width, _ = maps.shape
    blocks = maps.reshape(count, height, width, 2, -1).swapaxes(2, 3)
    return blocks.reshape(count, 2 * height, 2 * width, -1)


NUMPY = Operations(_convolve, lambda maps: np.maximum(maps, 0, out=maps), _depth_to_space)
