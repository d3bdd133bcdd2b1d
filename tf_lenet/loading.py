"""Any checkpoint or model file to a `Model`."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from tf_lenet.arguments import checked_arguments
from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.datasets.locating import DataSource, files_of_data, locate
from tf_lenet.descriptions.recipe_files import RecipeSource, load_recipe, recipe_paths
from tf_lenet.devices import Device
from tf_lenet.devices.choosing import check_device
from tf_lenet.engine_choice import DEFAULT_ENGINE, check_engine
from tf_lenet.importers.hints import Hints
from tf_lenet.importers.sources import KerasModel, Source, files_read, open_source
from tf_lenet.model import Model
from tf_lenet.reading.trial import with_preparation
from tf_lenet.runtime import start_tensorflow

log = logging.getLogger(__name__)


@checked_arguments
def load(
    checkpoint: str | os.PathLike[str] | KerasModel = DEFAULT_CHECKPOINT,
    *,
    engine: str = DEFAULT_ENGINE,
    device: str = "auto",
    recipe: RecipeSource | None = None,
    pixels: str | None = None,
    dataset: DataSource | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    copy: int | None = None,
    keep_prob: float | None = None,
    assume: bool = True,
    configure: bool = False,
) -> Model:
    """Restores our checkpoint by its run record, or reads and proves anyone else's model.

    Args:
        checkpoint: A prefix, any of its files, its folder, or "pretrained". Or a frozen .pb graph,
            a SavedModel, an .h5 or a .keras file, or a `keras.Model`.
        engine: "v1" or "keras", whichever wrote the checkpoint.
        device: "cpu", "gpu", or "auto" for a GPU if one works.
        recipe: With no run record: the recipe that describes the network, if it has no .meta.
        pixels: With no run record: how its script scaled pixels, as "0..1", "-1..1", "0..255" or
            "MEAN,STD". Default: "auto", which is what the model states, or else 0..1; but with
            `dataset="none"`, the model is given its input unchanged.
        dataset: The data to score the model on, as `train` takes it, or "none". Default: the
            run's, or "mnist".
        data_dir: A folder with that data set's four IDX files, or with class folders.
        copy: With no run record: which network to take, from 1, where the graph holds several.
        keep_prob: With no run record: the share that dropout keeps, where that was only ever fed.
        assume: With False, no run record and no `pixels`, the model takes just what its original
            graph took, rather than the data set's images.
        configure: Call `tf_lenet.configure()` once all is checked, and hide from this process
            every card that is not used, as the command line does.

    Raises:
        LenetError: If the checkpoint is missing or damaged, or its network cannot be proven.
    """
    check_engine(engine)
    check_device(device)
    source = open_source(checkpoint)
    settings = None if recipe is None else load_recipe(recipe)
    hints = Hints(settings, pixels, dataset, data_dir, copy, keep_prob, assume)
    hints.check(source)

    return model_of(source, hints, engine, start_tensorflow(device, configure))


def model_of(source: Source, hints: Hints, engine: str, device: Device) -> Model:
    """The part of `load` that follows the start of TensorFlow."""
    from tf_lenet.checkpoints.saver import read_state  # noqa: PLC0415
    from tf_lenet.importers.importing import import_model  # noqa: PLC0415

    if isinstance(source, VerifiedCheckpoint) and (record := source.record):
        state = read_state(source, record)
        model = Model(record.architecture, state, record.data, record, engine, device)
        if model.data.preparation is None:
            model.data = with_preparation(model.data, lambda: model.engine)
        model.use_data(hints.dataset, hints.data_dir)
        log.info("%s", source.description)
    else:
        architecture, weights, data, origins, raw, dataset = import_model(source, hints)
        model = Model(architecture, weights, data, None, engine, device, origins, raw, dataset)
        if locate(hints.dataset, hints.data_dir).own is not None:
            model.use_data(hints.dataset, hints.data_dir)
    model.files = files_read(source)
    log.info("Device: %s.", device)
    return model


def input_files(
    checkpoint: str | os.PathLike[str],
    recipe: str | None,
    dataset: str | None,
    data_dir: str | None,
) -> Iterator[Path]:
    """The files that `load` and its model read with these arguments."""
    source = open_source(checkpoint)
    yield from files_read(source)
    if recipe:
        yield from recipe_paths(recipe)
    record = source.record if isinstance(source, VerifiedCheckpoint) else None
    for place in dataset, data_dir, record.data.folder if record else None:
        yield from files_of_data(place)
