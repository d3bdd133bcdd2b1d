"""Which data a run is trained on, and whether its recipe suits that data."""

import functools
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from tf_lenet.datasets import catalogue, sources
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.locating import (
    DataSource,
    Folder,
    Location,
    files_of_data,
    is_users_own,
    locate,
)
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.idle_settings import refuse_idle_settings
from tf_lenet.descriptions.recipe import Recipe


class PendingData:
    """A data set that is read at once, so that faults show early, unless it needs TensorFlow."""

    def __init__(self, read: Callable[[], Dataset], needs_tensorflow: bool) -> None:
        self.get = functools.cache(read)
        self.needs_tensorflow = needs_tensorflow
        folder = None if needs_tensorflow else self.get().info.folder
        self.files = files_of_data(folder)


def data_for(
    lineages: Sequence[Sequence[Recipe]],
    dataset: DataSource | None,
    data_dir: Folder | None,
    wishes: Wishes,
    compared: Collection[str] = (),
) -> PendingData:
    """The data asked for, or else the recipes' own. The last of each lineage must suit it."""
    place = _place(lineages[0][-1], dataset, data_dir)
    pending = PendingData(
        lambda: sources.load_from(place, wishes),
        sources.needs_tensorflow(place.name, place.idx_folder),
    )
    info = _without_download(place, wishes) if pending.needs_tensorflow else pending.get().info
    for lineage in lineages:
        lineage[-1].architecture(info.image_shape, info.classes)
        refuse_idle_settings(lineage, info, compared)
    return pending


def stored_data(info: DataInfo, moved_to: DataSource | None) -> PendingData:
    """The data of a run that is being resumed."""
    source = sources.stored_folder(info, None) if moved_to is None else moved_to
    return PendingData(
        lambda: sources.load_again(info, source), sources.needs_tensorflow(info.name, source)
    )


def describe_data(recipe: Recipe, dataset: str | None, data_dir: Folder | None) -> DataInfo:
    """What `data_for` would load, found without a download."""
    place = _place(recipe, dataset, data_dir)
    if place.name and place.idx_folder is None:
        return _without_download(place, Wishes())
    return sources.load_from(place, Wishes()).info


def _place(recipe: Recipe, dataset: DataSource | None, data_dir: Folder | None) -> Location:
    if dataset is not None:
        return locate(dataset, data_dir)
    # A folder shows by itself whether it is one of these; any other name only the recipe can give.
    own = recipe.dataset
    recognisable = own in catalogue.FINGERPRINTS or is_users_own(own)
    return locate(None if data_dir and recognisable else own, data_dir)


def _without_download(place: Location, wishes: Wishes) -> DataInfo:
    info = catalogue.describe(place.name or "mnist")
    shape = (*(wishes.size or info.image_shape[:2]), info.image_shape[2])
    return replace(info, kind=wishes.kind or info.kind, image_shape=shape)
