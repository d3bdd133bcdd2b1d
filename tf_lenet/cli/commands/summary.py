"""`tf-lenet summary`."""

import logging

from absl.flags import FlagValues

from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.cli.loading import load_without_data
from tf_lenet.cli.printing import print_result
from tf_lenet.descriptions import recipe_files
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.errors import LenetError
from tf_lenet.importers.sources import open_source
from tf_lenet.inspection.summary import as_text, summarise
from tf_lenet.training.data import describe_data

log = logging.getLogger(__name__)


def run(flags: FlagValues) -> None:
    of_recipe = flags.recipe and not flags.checkpoint
    result = summarise(_of_recipe(flags), {}) if of_recipe else summarise(*_of_checkpoint(flags))
    print_result(flags, result, as_text)


def _of_recipe(flags: FlagValues) -> Architecture:
    if given := _hints(flags):
        raise LenetError(f"--{given[0]} describes a checkpoint. Give --checkpoint too.")
    recipe = recipe_files.load_recipe(flags.recipe)
    data = describe_data(recipe, flags.dataset, flags.data_dir)
    return recipe.architecture(data.image_shape, data.classes)


def _of_checkpoint(flags: FlagValues) -> tuple[Architecture, dict[str, str]]:
    source = open_source(flags.checkpoint or DEFAULT_CHECKPOINT)
    described = flags.recipe or flags.dataset or _hints(flags)
    if isinstance(source, VerifiedCheckpoint) and source.record and not described:
        log.info("%s", source.description)  # The record tells all, so TensorFlow need not start.
        return source.record.architecture, {}
    model = load_without_data(flags, assume=False)
    return model.architecture, model.origins


def _hints(flags: FlagValues) -> list[str]:
    return [name for name in ("pixels", "copy", "keep_prob") if flags[name].value is not None]
