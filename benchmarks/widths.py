"""python -m benchmarks.widths: v1's tuned convolutions against its plain ones, on many networks.

Those for which the engine chooses the plain way are left out.
"""

import contextlib
import itertools
from collections.abc import Callable
from unittest import mock

import numpy as np
from absl import app

import tf_lenet
from benchmarks.job import timed
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.data import DataInfo, numbered
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.engine.plan import Planner
from tf_lenet.engine.tower_count import choose_towers
from tf_lenet.engine_choice import make_engine
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.text_tables import table

tf_lenet.configure()  # Before TensorFlow is imported.

from tf_lenet.v1.cpu.fast_blocks import MIN_SCORED, leading_blocks  # noqa: E402

FILTERS = (6, 16), (16, 32), (32, 64), (64, 128), (256, 512)
KERNELS = 3, 5, 7
IMAGES = (28, 28, 1), (32, 32, 3), (64, 64, 3), (128, 128, 1)
WORK = 4e8  # Multiply-adds that each measurement has at least, going forward.
MOST_WORK = 2e9  # For one image. Larger networks are left out.
BATCH = 32


def jobs(recipe: Recipe, shape: tuple[int, ...], tuned: bool) -> list[Callable[[], object]]:
    """Scoring many, scoring the fewest that are ever tuned, and training; all warmed up."""
    network = recipe.architecture(shape, 10)
    steps = int(WORK / network.multiply_adds / BATCH) + 1
    images = np.random.default_rng(0).integers(0, 256, (4 * steps * BATCH, *shape), np.uint8)
    labels = np.arange(len(images)) % 10
    info = DataInfo(name="noise", image_shape=shape, class_names=numbered(10))
    plan = Planner(recipe, network, Dataset(info, images, labels, images, labels), 1).plan(0, steps)
    plain = mock.patch("tf_lenet.v1.cpu.fast_blocks.leading_blocks", return_value=[])
    with contextlib.nullcontext() if tuned else plain:
        engine = make_engine("v1", network, initial_weights(network, recipe.start, 1), "cpu")
        engine.start_training(recipe, images, labels, choose_towers(recipe, network, "cpu"))
        work = [
            lambda: engine.logits(images[: 4 * steps * BATCH if steps > 1 else BATCH]),
            lambda: [engine.logits(images[:MIN_SCORED]) for _ in range(steps)],
            lambda: engine.run_steps(plan),
        ]
        for job in work:
            job()
    return work


def main(_: list[str]) -> None:
    rows = []
    for shape, kernel, filters in itertools.product(IMAGES, KERNELS, FILTERS):
        changes = {"batch_size": BATCH, "validation": 0, "layers.fc1.units": 16}
        for name, count in zip(("conv1", "conv2"), filters, strict=True):
            changes |= {f"layers.{name}.filters": count, f"layers.{name}.kernel": kernel}
        recipe = change_recipe(load_recipe("blog"), changes)
        network = recipe.architecture(shape, 10)
        if network.multiply_adds > MOST_WORK:
            continue
        if not leading_blocks(
            network.shaped_layers, BATCH // choose_towers(recipe, network, "cpu")
        ):
            continue
        pairs = zip(jobs(recipe, shape, False), jobs(recipe, shape, True), strict=True)
        seconds = [np.min([list(map(timed, pair)) for _ in range(9)], axis=0) for pair in pairs]
        rows.append([f"{shape} {kernel} {filters}", *(f"{a / b:.2f}" for a, b in seconds)])
    print(table(["Image, kernel, filters", "Scoring: plain / tuned", "A few", "Training"], rows))


if __name__ == "__main__":
    app.run(main)
