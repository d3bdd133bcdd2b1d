"""A data set in memory."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.datasets.splitting import Split, split_rows, stratified_sample
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe import DEFAULT_VALIDATION, Recipe
from tf_lenet.errors import LenetError
from tf_lenet.options import option


class Unread(NamedTuple):
    """A picture that could not be read."""

    file: str
    label: int
    reason: str


@dataclass(frozen=True)
class Dataset:
    info: DataInfo
    train_images: Array  # uint8 [N, height, width, channels], in the order of the original file.
    train_labels: Array  # int64 [N]
    test_images: Array
    test_labels: Array
    given_validation: int = 0  # The training rows begin with this many from a validation folder.
    unread_tests: tuple[Unread, ...] = ()  # They count as wrong.
    notes: tuple[str, ...] = ()  # What was found and decided in reading it, for the user.

    def split(self, validation: int) -> Split:
        """The training file's rows to train on, and those held out for a recipe's `validation`."""
        rows = np.arange(len(self.train_labels))
        if self.info.held_out == "given":
            return Split(rows[self.given_validation :], rows[: self.given_validation])
        if self.info.held_out == "a_tenth" and validation == DEFAULT_VALIDATION:
            validation = min(validation, len(rows) // 10)
        return split_rows(self.train_labels, validation, self.info.held_out != "first_rows")

    def split_for(self, recipe: Recipe) -> Split:
        """The same, with only as many rows to train on as the recipe allows."""
        rows, held_out = self.split(recipe.validation)
        if not recipe.train_examples:
            return Split(rows, held_out)
        if recipe.train_examples > len(rows):
            raise LenetError(
                f"{option('train_examples', recipe.train_examples)} is more than the"
                f" {len(rows):,} training rows that {self.info.name} has."
            )
        chosen = stratified_sample(self.train_labels[rows], recipe.train_examples, spare=0)
        return Split(rows[np.sort(chosen)], held_out)
