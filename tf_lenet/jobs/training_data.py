"""Which data a recipe is trained on, and whether its network fits that data."""

import os

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.files import datasets

Folder = str | os.PathLike[str]


def fit_to_named(recipe: Recipe, dataset: str | None) -> Architecture:
    """Without loading the data, or downloading it."""
    shape, class_names = datasets.describe(dataset or recipe.dataset)
    return recipe.architecture(shape, len(class_names))


def load_training_data(
    recipes: list[Recipe], dataset: str | None, data_dir: Folder | None
) -> datasets.Dataset:
    """The data asked for, or else the recipes' own. Every recipe is checked to fit it."""
    own = recipes[0].dataset
    if data_dir is None:
        for recipe in recipes:
            fit_to_named(recipe, dataset)
    # A folder shows by itself whether it is one of these; any other name only the recipe can give.
    recognisable = data_dir is not None and own in datasets.FINGERPRINTS
    data = datasets.load_dataset(dataset or (None if recognisable else own), data_dir)
    for recipe in recipes:
        recipe.architecture(data.info.image_shape, data.info.classes)
    return data
