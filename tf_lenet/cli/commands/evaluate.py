"""`tf-lenet evaluate`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_lenet.cli import tables
from tf_lenet.cli.loading import inputs_of, load_model
from tf_lenet.cli.printing import print_result
from tf_lenet.disk.writing import as_npy
from tf_lenet.outputs import Outputs


def run(flags: FlagValues) -> None:
    paths = [Path(flags.logits).expanduser()] if flags.logits else []
    outputs = Outputs("evaluate", paths, force=flags.force, inputs=inputs_of(flags))
    result, logits = load_model(flags).test()
    outputs.write({path: as_npy(logits) for path in paths})
    print_result(flags, result, tables.evaluation)
