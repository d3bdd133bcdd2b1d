"""`tf-lenet plot`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_lenet import plots
from tf_lenet.checkpoints.file_names import CURVES_FILE, RECORD_FILE
from tf_lenet.cli.loading import data_if_any, inputs_of, load_model
from tf_lenet.cli.printing import print_result
from tf_lenet.inspection.figures import FILE_NAMES, draw_all
from tf_lenet.outputs import Outputs


def run(flags: FlagValues) -> None:
    folder = Path(flags.output).expanduser()
    image = Path(flags.image).expanduser() if flags.image else None
    inputs = [*inputs_of(flags), *([image] if image else [])]
    # In the run's own folder, its curves are there already.
    own_folder = any(path.parent.resolve() == folder.resolve() for path in inputs_of(flags))
    there = (
        {CURVES_FILE}
        if own_folder and all((folder / n).is_file() for n in (RECORD_FILE, CURVES_FILE))
        else set()
    )
    outputs = Outputs(
        "plot", [folder / n for n in FILE_NAMES if n not in there], force=flags.force, inputs=inputs
    )
    model = load_model(flags)
    drawn = draw_all(model.engine, model.data, model.record, data_if_any(flags, model), image)
    outputs.write({folder / name: png for name, png in drawn.items() if name not in there})
    paths = [folder / name for name in drawn]
    print_result(flags, {"files": list(map(str, paths))}, lambda result: "\n".join(result["files"]))
    if flags.show:
        plots.window.show(paths)
