"""`tf-lenet summary`."""

import logging

from absl.flags import FlagValues

from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.cli import tables
from tf_lenet.cli.loading import load_without_data
from tf_lenet.cli.printing import print_result
from tf_lenet.descriptions import recipe_files
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.errors import LenetError
from tf_lenet.inspection.summary import summarise
from tf_lenet.training.data import describe_data

log = logging.getLogger(__name__)


def run(flags: FlagValues) -> None:
    of_recipe = flags.recipe and not flags.checkpoint
    architecture = _of_recipe(flags) if of_recipe else _of_checkpoint(flags)
    print_result(flags, summarise(architecture), tables.summary)


def _of_recipe(flags: FlagValues) -> Architecture:
    if flags.pixels or flags.copy is not None:
        raise LenetError("--pixels and --copy describe a checkpoint. Give --checkpoint too.")
    recipe = recipe_files.load_recipe(flags.recipe)
    data = describe_data(recipe, flags.dataset, flags.data_dir)
    return recipe.architecture(data.image_shape, data.classes)


def _of_checkpoint(flags: FlagValues) -> Architecture:
    saved = open_checkpoint(flags.checkpoint or DEFAULT_CHECKPOINT)
    described = flags.recipe or flags.pixels or flags.dataset or flags.copy is not None
    if saved.record and not described:  # The record tells all, so TensorFlow need not start.
        log.info("%s", saved.description)
        return saved.record.architecture
    return load_without_data(flags, assume=False).architecture
