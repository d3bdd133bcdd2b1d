"""`tf-lenet predict`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from absl.flags import FlagValues

from tf_lenet import plots
from tf_lenet.cli import tables
from tf_lenet.cli.loading import inputs_of, load_without_data
from tf_lenet.cli.printing import print_result
from tf_lenet.disk.writing import as_csv
from tf_lenet.errors import LenetError
from tf_lenet.inspection.figures import MAX_READINGS, draw_readings
from tf_lenet.outputs import Outputs, has_receipt
from tf_lenet.pictures.files import list_pictures
from tf_lenet.reading.predict import Reading, predict
from tf_lenet.reading.tables import TableOfImages, is_table


def run(flags: FlagValues, *paths: str) -> int:
    if not paths:
        raise LenetError("Give predict some picture files or folders, or a .csv or .npz file.")
    if flags.show and not flags.plot:
        raise LenetError("--show opens the picture of --plot. Give --plot=FILE.png too.")
    plot, output = (
        Path(name).expanduser() if name else None for name in (flags.plot, flags.output)
    )
    if output and output.suffix.lower() != ".csv":
        raise LenetError(
            f"--output writes a CSV file, so its name must end in .csv, unlike {output}."
        )
    files = list_pictures(paths)
    if any(map(is_table, files)) and (len(files) > 1 or plot):
        raise LenetError("Give a .csv or .npz file by itself, with no other file and no --plot.")
    if plot and has_receipt("predict", plot):
        # A folder may hold the plot of an earlier call, which is not one of the user's pictures.
        named = set(map(Path, paths))
        files = [f for f in files if f in named or not (f.exists() and f.samefile(plot))]
    written = [path for path in (plot, output) if path]
    inputs = [*files, *inputs_of(flags)] if written else []
    outputs = Outputs("predict", written, force=flags.force, inputs=inputs)
    table = TableOfImages(files[0]) if files and is_table(files[0]) else None

    model = load_without_data(flags)
    model.check_can_read()
    drawn: list[Reading] = []

    def from_pictures() -> Iterable[dict[str, Any]]:
        for reading in predict(model.engine, model.data, files):
            if plot and not reading.error and len(drawn) < MAX_READINGS:
                drawn.append(reading)
            yield reading.as_json()

    rows = []
    for result in table.answers(model.engine, model.data) if table else from_pictures():
        if "error" in result and not flags.json:
            print(f"Error: {tables.source(result)}: {result['error']}", file=sys.stderr)
        elif flags.json or not (table and output):  # A table's thousands of lines go in the file.
            print_result(flags, result, tables.reading)
        row = {"ImageId": result.get("row", result["file"]), "Label": result.get("text")}
        rows.append(row if table else row | {"Sure": result.get("sure", False)})
    if output:
        outputs.write({output: as_csv(rows)})
        print(f"Wrote {len(rows):,} rows in {output}.", file=sys.stderr)
    if plot and drawn:
        outputs.write({plot: draw_readings(drawn, model.data.class_names).as_file(plot.suffix)})
        if flags.show:
            plots.window.show([plot])
    return any(row["Label"] is None for row in rows)
