"""Which rows of a training file are held out for validation."""

from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array

# Not the run's seed: all runs on a data set hold out the same rows, so that they can be compared.
SEED = 0
# The share of a sample that would have to change class for it to mirror the file. Chance gives
# about 0.1 for 200 rows of ten classes; a file sorted by class gives 0.5 or more.
MAX_IMBALANCE = 0.3


class Split(NamedTuple):
    training: Array  # Row numbers, in the file's order.
    validation: Array


def split_rows(labels: Array, validation: int, stratified: bool) -> Split:
    """Holds out `validation` rows, or a tenth if that would be half of the file or more."""
    count = validation if 2 * validation < len(labels) else len(labels) // 10
    held_out = np.zeros(len(labels), bool)
    held_out[stratified_sample(labels, count, spare=1) if stratified else slice(count)] = True
    return Split(np.flatnonzero(~held_out), np.flatnonzero(held_out))


def first_rows_are_mixed(labels: Array) -> bool:
    """Whether the file's first tenth has the classes in about the shares that all of it has."""
    first = labels[: max(len(labels) // 10, 1)]
    shares = [np.bincount(part, minlength=labels.max() + 1) / len(part) for part in (first, labels)]
    return bool(np.abs(shares[0] - shares[1]).sum() / 2 < MAX_IMBALANCE)


def stratified_sample(labels: Array, count: int, spare: int, lots: Array | None = None) -> Array:
    """Random rows, of each class in proportion to its size, but for `spare` rows of each.

    Those with the lowest `lots` are taken. By default these are drawn here.
    """
    # NumPy promises that a bit generator's raw numbers never change, unlike its shuffles.
    lots = np.random.PCG64(SEED).random_raw(len(labels)) if lots is None else lots
    rows = np.lexsort((lots, labels))  # Class by class, and shuffled within each.
    sizes = np.bincount(labels)
    size, first = sizes[labels[rows]], (np.cumsum(sizes) - sizes)[labels[rows]]
    place = np.arange(len(rows)) - first  # Of each row within its class.
    # Taking rows in the order of their relative place draws on all classes at the same pace.
    order = np.argsort((place + 0.5) / size, kind="stable")
    return rows[order[(place < size - spare)[order]][:count]]
