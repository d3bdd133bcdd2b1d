"""Which data a recipe is trained on, and whether the recipe suits that data."""

import os
from collections.abc import Collection, Sequence

from tf_lenet.datasets import catalogue, sources
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.idle_settings import refuse_idle_settings
from tf_lenet.descriptions.recipe import Recipe

Folder = str | os.PathLike[str]


def load_data_for(recipe: Recipe, dataset: str | None, data_dir: Folder | None) -> Dataset:
    """The data asked for, or else the recipe's own."""
    # A folder shows by itself whether it is one of these; any other name only the recipe can give.
    own = recipe.dataset
    recognisable = own in catalogue.FINGERPRINTS or own.startswith(catalogue.OWN_DATA)
    return sources.load_dataset(dataset or (None if data_dir and recognisable else own), data_dir)


def load_training_data(
    lineages: Sequence[Sequence[Recipe]],
    dataset: str | None,
    data_dir: Folder | None,
    compared: Collection[str] = (),
) -> Dataset:
    """The same, for the last recipe of each lineage, every one of which is checked to suit it."""

    def check(data: DataInfo) -> None:
        for lineage in lineages:
            lineage[-1].architecture(data.image_shape, data.classes)
            refuse_idle_settings(lineage, data, compared)

    first = lineages[0][-1]
    if data_dir is None:  # A name tells enough, so a mistake need not wait for a download.
        check(catalogue.describe(dataset or first.dataset))
    data = load_data_for(first, dataset, data_dir)
    if data_dir is not None:
        check(data.info)
    return data
