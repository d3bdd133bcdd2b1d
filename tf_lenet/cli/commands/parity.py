"""`tf-lenet parity`."""

from absl.flags import FlagValues

from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.cli import tables
from tf_lenet.cli.loading import data_if_any, load_model
from tf_lenet.cli.port_table import port_table
from tf_lenet.cli.printing import print_result
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.data import NO_DATA
from tf_lenet.loading import load
from tf_lenet.parity.against import against
from tf_lenet.parity.engines import parity
from tf_lenet.parity.feeding import Network


def run(flags: FlagValues) -> int:
    if flags.against is not None:
        return _run_against(flags)
    model = load_model(flags)
    recipe = model.record.settings if model.record else None
    result = parity(
        model.architecture, model.weights, recipe, data_if_any(flags, model), model.device
    )
    print_result(flags, result, tables.parity)
    return not result["ok"]


def _run_against(flags: FlagValues) -> int:
    # Both are loaded as they are. `against` pads and scales their inputs, as it sees them both.
    bare = {"dataset": NO_DATA, "assume": False, "device": flags.device, "configure": True}
    own = {key: flags[key].value for key in ("recipe", "copy", "keep_prob")}
    model = load(flags.checkpoint or DEFAULT_CHECKPOINT, **own, **bare)
    original, port = (
        Network(each.architecture, each.weights, each.origins, is_run=each.record is not None)
        for each in (model, load(flags.against, **bare))
    )
    images = None
    if flags.dataset != NO_DATA:
        model.use_data(flags.dataset, flags.data_dir)
        data = model.dataset() if model.record else load_dataset(flags.dataset, flags.data_dir)
        images = data.test_images
    result = against(original, port, images, flags.pixels, model.device)
    print_result(flags, result, port_table)
    return not result["ok"]
