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
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import parse_pixels
from tf_lenet.model import Model
from tf_lenet.runtime import choose_device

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
) -> Model:
    """Restores a prefix, any of its files, its folder, or "pretrained".

    The arguments are the flags of the same names. `recipe`, `pixels` and `copy` are only for a
    checkpoint with no run record. Such a model is taken to be of MNIST with pixels 0..1; with
    `assume=False` and no `pixels`, it takes just what its original graph took.
    """
    check_engine(engine)
    saved = open_checkpoint(checkpoint)
    record = saved.record
    if record and (recipe, pixels, copy) != (None, None, None):
        raise LenetError(
            f"{saved.prefix} has a run record ({record.recipe} on {record.dataset}); --recipe,"
            " --pixels and --copy are only for checkpoints without one."
        )
    scaling = None if pixels is None else parse_pixels(pixels)
    settings = None if recipe is None else load_recipe(recipe)
    place = choose_device(device)

    if record:
        from tf_lenet.checkpoints.saver import read_state

        state = read_state(saved, record)
        model = Model(record.architecture, state, record.data, record, engine, place)
        model.use_data(dataset, data_dir)
        log.info("%s", saved.description)
    else:
        from tf_lenet.importers.importing import import_checkpoint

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
