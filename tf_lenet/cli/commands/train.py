"""`tf-lenet train`."""

from pathlib import Path

import msgspec
from absl.flags import FlagValues

from tf_lenet import plots
from tf_lenet.checkpoints.file_names import PICTURE_FILES
from tf_lenet.cli.printing import as_json, print_to_stderr
from tf_lenet.training.train import train


def run(flags: FlagValues) -> None:
    settings = flags.flag_values_dict()
    del settings["json"], settings["show"]
    model = train(**settings, report=print_to_stderr if flags.json else print, configure=True)
    if flags.json:
        print(as_json(msgspec.to_builtins(model.record)))
    if flags.show:
        plots.window.show([Path(flags.checkpoint_dir, name).expanduser() for name in PICTURE_FILES])
