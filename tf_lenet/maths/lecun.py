"""The fixed tables of the 1998 network: its digit bitmaps and its sparse connections.

The paper is LeCun, Bottou, Bengio and Haffner (1998), "Gradient-Based Learning Applied to Document
Recognition".
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tf_lenet.arrays import Array

_DIGITS = """
..###.. ...##.. .#####. ####### .....#. ####### ...###. ####### .#####. .#####.
.##.##. ..###.. ##...## .....## ....##. ##..... ..##... ####### ##...## ##...##
##...## .####.. #....## ....##. ...###. ##..... .##.... .....## ##...## ##...##
##...## ...##.. .....## ...##.. ..#.##. ##..... ##..... ....##. ##...## ##...##
##...## ...##.. .....## ..####. .#..##. ######. ##..... ....##. .##.##. ##..###
##...## ...##.. ....##. .....## #...##. .....## ######. ...##.. ..###.. .###.##
##...## ...##.. ...##.. ......# #...##. ......# ###..## ...##.. .##.##. .....##
##...## ...##.. ..##... ......# ####### ......# ##....# ..##... ##...## .....##
##...## ...##.. .##.... ......# ####### ......# ##....# ..##... #.....# .....##
##...## ...##.. ##..... #....## ....##. .....## ##...## ..##... #.....# ....##.
.##.##. ...##.. ####### ##..##. ....##. ##..##. .##.##. ..##... ##...## ...##..
..###.. .###### ####### .####.. ....##. .####.. ..###.. ..##... .#####. .###...
"""


def digit_bitmaps() -> Array:
    """[10, 84]: each digit, 7 wide and 12 high, as +1 for ink and -1 for paper."""
    ink = np.array([list(row) for row in _DIGITS.split()]).reshape(12, 10, 7) == "#"
    return np.where(ink, 1, -1).transpose(1, 0, 2).reshape(10, 84).astype(np.float32)


def full_kernel(
    stored: Any,
    connections: Sequence[Sequence[int]],
    input_maps: int,
    tensordot: Callable[..., Any] = np.tensordot,
) -> Any:
    """A convolution's kernel as [height, width, input maps, filters].

    In the paper's C3 layer, each filter reads only some of the input maps. That saves weights, and
    makes the filters learn different features. `connections` lists those maps for each filter, and
    is empty for an ordinary layer.

    A sparse layer stores only [height, width, connections]. Multiplying by a table of 0 and 1 puts
    each of those in its slot, leaves zeros elsewhere, and lets gradients flow back. Pass the
    `tensordot` of the library that `stored` belongs to: NumPy, TensorFlow or Keras.
    """
    if not connections:
        return stored
    links = [(source, target) for target, sources in enumerate(connections) for source in sources]
    table = np.zeros((len(links), input_maps, len(connections)), np.float32)
    for index, (source, target) in enumerate(links):
        table[index, source, target] = 1
    return tensordot(stored, table, axes=1)
