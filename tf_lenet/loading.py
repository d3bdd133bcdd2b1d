"""Any checkpoint to a model: ours by its run record, and anyone else's by its graph."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from tf_lenet.arguments import checked_arguments
from tf_lenet.checkpoints.file_names import files_of
from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.datasets import idx
from tf_lenet.descriptions.recipe_files import RecipeSource, load_recipe, recipe_paths
from tf_lenet.devices.choosing import check_device
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import parse_pixels
from tf_lenet.model import Model
from tf_lenet.options import option
from tf_lenet.runtime import start_tensorflow

log = logging.getLogger(__name__)


@checked_arguments
def load(
    checkpoint: str | os.PathLike[str] = DEFAULT_CHECKPOINT,
    *,
    engine: str = DEFAULT_ENGINE,
    device: str = "auto",
    recipe: RecipeSource | None = None,
    pixels: str | None = None,
    dataset: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    copy: int | None = None,
    assume: bool = True,
    configure: bool = False,
) -> Model:
    """Restores any checkpoint: ours by its run record, and anyone else's by its graph.

    Args:
        checkpoint: A prefix, any of its files, its folder, or "pretrained".
        engine: "v1" or "keras", whichever wrote the checkpoint.
        device: "cpu", "gpu", or "auto" for a GPU if one works.
        recipe: With no run record: the recipe that describes the network, if it has no .meta.
        pixels: With no run record: how its script scaled pixels, as "0..1" (the default), "-1..1",
            "0..255" or "MEAN,STD".
        dataset: The data set to score the model on, or "none". Default: the run's, or "mnist".
        data_dir: A folder with that data set's four IDX files.
        copy: With no run record: which network to take, from 1, where the graph holds several.
        assume: With False, no run record and no `pixels`, the model takes just what its original
            graph took, rather than the data set's images.
        configure: Call `tf_lenet.configure()` once all is checked, and hide from this process
            every card that is not used, as the command line does.

    Raises:
        LenetError: If the checkpoint is missing or damaged, or its network cannot be proven.
    """
    check_engine(engine)
    check_device(device)
    saved = open_checkpoint(checkpoint)
    record = saved.record
    if record and (recipe, pixels, copy) != (None, None, None):
        raise LenetError(
            f"{saved.prefix} has a run record ({record.recipe} on {record.dataset});"
            f" {option('recipe')}, {option('pixels')} and {option('copy')} are only for"
            " checkpoints without one."
        )
    scaling = None if pixels is None else parse_pixels(pixels)
    settings = None if recipe is None else load_recipe(recipe)

    place = start_tensorflow(device, configure)
    from tf_lenet.checkpoints.saver import read_state  # noqa: PLC0415
    from tf_lenet.importers.importing import import_checkpoint  # noqa: PLC0415

    if record:
        state = read_state(saved, record)
        model = Model(record.architecture, state, record.data, record, engine, place)
        model.use_data(dataset, data_dir)
        log.info("%s", saved.description)
    else:
        parts = import_checkpoint(saved, settings, scaling, dataset, data_dir, copy, assume)
        model = Model(*parts, None, engine, place)
    log.info("Device: %s.", place)
    return model


def input_files(
    checkpoint: str | os.PathLike[str], recipe: str | None, data_dir: str | None
) -> Iterator[Path]:
    """The files that `load` and its model read with these arguments."""
    saved = open_checkpoint(checkpoint)
    yield from files_of(saved.prefix).values()
    if recipe:
        yield from recipe_paths(recipe)
    if folder := data_dir or (saved.record and saved.record.data.folder):
        yield from idx.files_in(Path(folder).expanduser())
