"""`tf-lenet predict`."""

import sys
from pathlib import Path

from absl.flags import FlagValues

from tf_lenet import plots
from tf_lenet.cli import tables
from tf_lenet.cli.loading import inputs_of, load_without_data
from tf_lenet.cli.printing import print_result
from tf_lenet.errors import LenetError
from tf_lenet.inspection.figures import draw_readings
from tf_lenet.outputs import Outputs, has_receipt
from tf_lenet.pictures.files import list_pictures
from tf_lenet.reading.predict import check_reads_mnist, predict


def run(flags: FlagValues, *paths: str) -> int:
    if not paths:
        raise LenetError("Give predict some picture files or folders.")
    if flags.show and not flags.plot:
        raise LenetError("--show opens the picture of --plot. Give --plot=FILE.png too.")
    files, plot = list_pictures(paths), Path(flags.plot).expanduser() if flags.plot else None
    if plot and has_receipt("predict", plot):
        # A folder may hold the plot of an earlier call, which is not one of the user's pictures.
        named = set(map(Path, paths))
        files = [f for f in files if f in named or not (f.exists() and f.samefile(plot))]
    inputs = [*files, *inputs_of(flags)] if plot else []
    outputs = Outputs("predict", [plot] if plot else [], force=flags.force, inputs=inputs)

    model = load_without_data(flags)
    if model.record is None and model.data.name == "mnist":
        check_reads_mnist(model.engine)
    failed, read = False, []
    for reading in predict(model.engine, model.data, files):
        if reading.error and not flags.json:
            print(f"Error: {reading.file}: {reading.error}", file=sys.stderr)
        else:
            print_result(flags, reading.as_json(), tables.reading)
        failed |= bool(reading.error)
        read += [reading] if plot and not reading.error else []
    if plot and read:
        outputs.write({plot: draw_readings(read, model.data.class_names, plot.suffix)})
        if flags.show:
            plots.window.show([plot])
    return failed
