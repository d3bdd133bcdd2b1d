"""`tf-lenet parity`."""

from absl.flags import FlagValues

from tf_lenet.cli import tables
from tf_lenet.cli.loading import data_if_any, load_model
from tf_lenet.cli.printing import print_result
from tf_lenet.parity.engines import parity


def run(flags: FlagValues) -> int:
    model = load_model(flags)
    recipe = model.record.settings if model.record else None
    result = parity(
        model.architecture, model.weights, recipe, data_if_any(flags, model), model.device
    )
    print_result(flags, result, tables.parity)
    return not result["ok"]
