"""Makes scenes, and things from them, on all the cores. The result depends on the seeds alone."""

import functools
import multiprocessing
from collections.abc import Callable, Sequence

import numpy as np

from pretraining.glyphs import Bank, make_bank
from pretraining.scenes import Scene, make_scene
from pretraining.writing import Random
from tf_lenet.arrays import Array
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.recipe import DEFAULT_VALIDATION

Maker = Callable[[Scene, Random], Sequence[Array]]

AT_ONCE = 250
DRAWINGS = 150  # Of each pen path.


def made_from_scenes(count: int, seed: int, make: Maker) -> list[Array]:
    """Joins the arrays that `make` gives for each stack of scenes. TensorFlow must wait."""
    _bank()  # The processes are forks, and so share it.
    with multiprocessing.get_context("fork").Pool() as pool:
        pieces = pool.starmap(_piece, [(seed, index, make) for index in range(count // AT_ONCE)], 1)
    return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]


@functools.cache
def _bank() -> Bank:
    """MNIST's validation rows are left out, so that they can judge what is made."""
    mnist = load_dataset("mnist")
    rows = mnist.split(DEFAULT_VALIDATION).training
    return make_bank(
        mnist.train_images[rows], mnist.train_labels[rows], DRAWINGS, np.random.default_rng(0)
    )


def _piece(seed: int, index: int, make: Maker) -> Sequence[Array]:
    random = np.random.default_rng([seed, index])
    scenes = [make_scene(_bank(), random) for _ in range(AT_ONCE)]
    return make(Scene(*map(np.stack, zip(*scenes, strict=True))), random)
