"""Which data a run is trained on, and whether its recipe suits that data."""

import functools
from collections.abc import Callable, Collection, Sequence

from tf_lenet.datasets import catalogue, sources
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.sources import Folder
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.idle_settings import refuse_idle_settings
from tf_lenet.descriptions.recipe import Recipe


class PendingData:
    """A data set that is read at once, so that faults show early, unless it needs TensorFlow."""

    def __init__(self, read: Callable[[], Dataset], needs_tensorflow: bool) -> None:
        self.get = functools.cache(read)
        self.needs_tensorflow = needs_tensorflow
        if not needs_tensorflow:
            self.get()


def data_for(
    lineages: Sequence[Sequence[Recipe]],
    dataset: str | None,
    data_dir: Folder | None,
    compared: Collection[str] = (),
) -> PendingData:
    """The data asked for, or else the recipes' own. The last of each lineage must suit it."""
    name = _name(lineages[0][-1], dataset, data_dir)
    info, data = _describe(name, data_dir)
    for lineage in lineages:
        lineage[-1].architecture(info.image_shape, info.classes)
        refuse_idle_settings(lineage, info, compared)
    read = (lambda: data) if data else (lambda: sources.load_dataset(name))
    return PendingData(read, sources.needs_tensorflow(name, data_dir))


def stored_data(info: DataInfo, data_dir: Folder | None) -> PendingData:
    """The data of a run that is being resumed."""
    folder = sources.stored_folder(info, data_dir)
    return PendingData(
        lambda: sources.load_again(info, folder), sources.needs_tensorflow(info.name, folder)
    )


def describe_data(recipe: Recipe, dataset: str | None, data_dir: Folder | None) -> DataInfo:
    """What `data_for` would load, found without a download."""
    return _describe(_name(recipe, dataset, data_dir), data_dir)[0]


def _name(recipe: Recipe, dataset: str | None, data_dir: Folder | None) -> str | None:
    # A folder shows by itself whether it is one of these; any other name only the recipe can give.
    own = recipe.dataset
    recognisable = own in catalogue.FINGERPRINTS or own.startswith(catalogue.OWN_DATA)
    return dataset or (None if data_dir and recognisable else own)


def _describe(name: str | None, data_dir: Folder | None) -> tuple[DataInfo, Dataset | None]:
    """A name tells enough. A folder has to be read, and then the data comes too."""
    if name and data_dir is None:
        return catalogue.describe(name), None
    data = sources.load_dataset(name, data_dir)
    return data.info, data
