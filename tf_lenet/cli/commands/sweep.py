"""`tf-lenet sweep`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_lenet.cli import tables
from tf_lenet.cli.printing import print_result
from tf_lenet.descriptions.recipe_changes import flag_changes
from tf_lenet.training.sweep import sweep


def run(flags: FlagValues) -> int:
    result = sweep(
        flags.recipe,
        flags.vary,
        flags.seeds,
        Path(flags.output).expanduser(),
        changes=flag_changes(flags.steps, flags.epochs, flags.batch_size, flags.learning_rate),
        engine=flags.engine,
        device=flags.device,
        dataset=flags.dataset,
        data_dir=flags.data_dir,
        scheduler=flags.scheduler,
        force=flags.force,
    )
    print_result(flags, result, tables.sweep)
    return bool(result["failed"])
