"""`tf-lenet plot`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_lenet import plots
from tf_lenet.checkpoints.file_names import CURVES_FILE, RECORD_FILE
from tf_lenet.cli.loading import inputs_of, load_model
from tf_lenet.cli.printing import print_result
from tf_lenet.inspection.figures import NAMES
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
        "plot",
        [folder / f"{n}.png" for n in NAMES if f"{n}.png" not in there],
        force=flags.force,
        inputs=inputs,
    )
    drawn = {f"{name}.png": each for name, each in load_model(flags).plot(picture=image).items()}
    outputs.write({folder / n: each.as_file() for n, each in drawn.items() if n not in there})
    paths = [folder / name for name in drawn]
    print_result(flags, {"files": list(map(str, paths))}, lambda result: "\n".join(result["files"]))
    if flags.show:
        plots.window.show(paths)
