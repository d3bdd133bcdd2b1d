"""All that varies from step to step: rows, dropout masks, distortions and the learning rate.

Each is a function of the seed and the step alone, drawn for the whole batch. So both engines get
the same numbers, a resumed run equals an unbroken one, and the number of towers (the parts that a
batch is split into) changes only rounding.
"""

import math
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.augmentation import choosing, european
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Dropout, Shape
from tf_lenet.descriptions.recipe import Distortions, Recipe, Schedule

# Each use of randomness has a stream of its own, so turning one on leaves the others as they were.
SHUFFLING, DROPOUT, DISTORTION, DRAWING, REDRAWN, MIXING = range(1, 7)


class Mix(NamedTuple):
    """Rows from elsewhere, which take this share of the places in each batch."""

    images: Array
    labels: Array
    share: float


def rate_factors(schedule: Schedule, steps: Array, total_steps: int) -> Array:
    """The learning rate at each of `steps` (from 0), as a share of its peak."""
    rising = int(schedule.warmup * total_steps)
    done = np.maximum(steps - rising, 0) / (total_steps - rising)
    falling = {"constant": 1, "linear": 1 - done, "cosine": (1 + np.cos(np.pi * done)) / 2}
    return np.where(steps < rising, (steps + 1) / (rising + 1), falling[schedule.type])


class Planner:
    """Works out what each training step needs.

    A plan's "rows" are indices into `images` and `labels`. Those hold the training file, followed
    by the European versions of its digits if the recipe asks for any, and then by those of `mix`.
    """

    def __init__(
        self,
        recipe: Recipe,
        architecture: Architecture,
        data: Dataset,
        seed: int,
        mix: Mix | None = None,
    ) -> None:
        self.recipe, self.architecture, self.seed = recipe, architecture, seed
        self.rows, self.validation_rows = data.split_for(recipe)
        self._fill = data.info.fill
        self.distortions = recipe.augment.for_data(data.info)
        self.images, self.labels = data.train_images, data.train_labels
        self._latest_order: tuple[int, Array] | None = None
        self._redraw_chances = np.zeros(len(self.labels))
        if recipe.augment.european and data.info.is_like_mnist:
            self._add_european_digits()
        self._mix = mix
        if mix:
            self.images = np.concatenate([self.images, mix.images])
            self.labels = np.concatenate([self.labels, mix.labels])

    @property
    def total_steps(self) -> int:
        return self.recipe.total_steps(len(self.rows))

    def plan(self, first: int, count: int) -> Arrays:
        """The arrays for `count` steps, from step `first` on.

        "rate" is [count]. The rest are [count, batch, ...]: "rows", a mask "keep_NAME" for each
        dropout layer, and the distortions.
        """
        factors = rate_factors(
            self.recipe.schedule, np.arange(first, first + count), self.total_steps
        )
        plan = {"rate": factors.astype(np.float32), "rows": self.batches(first, count)}
        if self._redraw_chances.any():
            rows = plan["rows"]
            redrawn = self._uniform((REDRAWN,), first, count, ()) < self._redraw_chances[rows]
            plan["rows"] = np.where(redrawn, self._redrawn_rows[rows], rows)
        if mix := self._mix:
            chance, choice = np.moveaxis(self._uniform((MIXING,), first, count, (2,)), -1, 0)
            chosen = len(self.labels) - 1 - (choice * len(mix.labels)).astype(int)
            plan["rows"] = np.where(chance < mix.share, chosen, plan["rows"])
        for index, shaped in enumerate(self.architecture.shaped_layers):
            if isinstance(shaped.layer, Dropout) and shaped.layer.keep_prob < 1:
                draws = self._uniform_16_bit((DROPOUT, index), first, count, shaped.input_shape)
                plan[f"keep_{shaped.layer.name}"] = draws < round(shaped.layer.keep_prob * 2**16)
        if self.distortions != Distortions():
            draws = self._uniform((DISTORTION,), first, count, (choosing.DRAWS,))
            plan |= choosing.choose(self.distortions, draws, self.architecture.input_shape)
            if self._fill != 0:  # TensorFlow fills with black by itself.
                plan["background"] = choosing.backgrounds(self.images, plan["rows"], self._fill)
        return plan

    def batches(self, first: int, count: int) -> Array:
        """Rows [count, batch], shuffled anew each epoch. A batch runs on across an epoch's end."""
        size = len(self.rows)
        start, stop = first * self.recipe.batch_size, (first + count) * self.recipe.batch_size
        pieces = [
            self._order(epoch)[max(start - epoch * size, 0) : stop - epoch * size]
            for epoch in range(start // size, math.ceil(stop / size))
        ]
        return np.concatenate(pieces).reshape(count, -1)

    def _add_european_digits(self) -> None:
        """Appends the European versions, and notes each row's chance of being swapped for one.

        Validation rows are not used, even as the 3s that 9s are made from.
        """
        labels = self.labels[self.rows]
        random = np.random.default_rng([self.seed, DRAWING])
        versions = european.european_versions(self.images[self.rows], labels, random)
        for digit, share in european.SHARES.items():
            self._redraw_chances[self.rows[labels == digit]] = share
        self._redraw_chances *= self.recipe.augment.european
        changed = self._redraw_chances > 0
        # For each row that has a European version, the row where that is about to be put.
        self._redrawn_rows = len(self.labels) + np.cumsum(changed) - 1
        self.images = np.concatenate([self.images, versions[changed[self.rows]]])
        self.labels = np.concatenate([self.labels, self.labels[changed]])

    def _order(self, epoch: int) -> Array:
        if self._latest_order is None or self._latest_order[0] != epoch:
            random = np.random.default_rng([self.seed, SHUFFLING, epoch])
            self._latest_order = epoch, self.rows[random.permutation(len(self.rows))]
        return self._latest_order[1]

    def _uniform(self, stream: tuple[int, ...], first: int, count: int, shape: Shape) -> Array:
        """Floats in 0..1, [count, batch, *shape]."""
        per_step = (self.recipe.batch_size, *shape)
        bits = self._bits(stream, first * math.prod(per_step))
        return np.random.Generator(bits).random((count, *per_step))

    def _uniform_16_bit(
        self, stream: tuple[int, ...], first: int, count: int, shape: Shape
    ) -> Array:
        """Whole numbers below 2**16, [count, batch, *shape].

        Each 64-bit draw is cut into four. Drawing a float for each value of a dropout mask would
        take 5% of a step.
        """
        size = self.recipe.batch_size * math.prod(shape)
        draws = math.ceil(size / 4)
        numbers = self._bits(stream, first * draws).random_raw((count, draws)).view(np.uint16)
        return numbers[:, :size].reshape(count, -1, *shape)

    def _bits(self, stream: tuple[int, ...], skipped: int) -> np.random.PCG64:
        """The stream's generator after `skipped` draws. PCG64 jumps there without making them."""
        return np.random.PCG64([self.seed, *stream]).advance(skipped)
