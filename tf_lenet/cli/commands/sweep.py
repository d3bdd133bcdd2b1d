"""`tf-lenet sweep`."""

from absl.flags import FlagValues

from tf_lenet.cli.printing import print_result, print_to_stderr
from tf_lenet.training.sweep import sweep


def run(flags: FlagValues) -> int:
    settings = flags.flag_values_dict()
    del settings["json"]
    ranking = sweep(**settings, report=print_to_stderr, configure=True)
    print_result(flags, ranking, repr)
    return bool(ranking["failed"])
