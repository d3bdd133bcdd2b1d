"""One function to a command. Each imports only its own job, and returns a status if it can fail."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from absl.flags import FlagValues

from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.cli import tables
from tf_lenet.descriptions import recipe_files
from tf_lenet.descriptions.data import NO_DATA
from tf_lenet.descriptions.recipe_changes import flag_changes
from tf_lenet.errors import LenetError

if TYPE_CHECKING:
    from tf_lenet.datasets.dataset import Dataset
    from tf_lenet.model import Model


def train(flags: FlagValues) -> None:
    from tf_lenet.training.train import print_to_stderr, train

    settings = flags.flag_values_dict()
    del settings["json"], settings["show"]
    model = train(**settings, report=print_to_stderr if flags.json else print)
    if flags.json:
        print(_as_json(msgspec.to_builtins(model.record)))
    folder = Path(flags.checkpoint_dir).expanduser()
    _show(flags, [folder / "sample.png", folder / "training.png"])


def evaluate(flags: FlagValues) -> None:
    from tf_lenet.disk.writing import as_npy
    from tf_lenet.outputs import Outputs

    paths = [Path(flags.logits).expanduser()] if flags.logits else []
    outputs = Outputs("evaluate", paths, force=flags.force, inputs=_inputs(flags))
    result, logits = _load(flags).test()
    outputs.write({path: as_npy(logits) for path in paths})
    _print(flags, result, tables.evaluation)


def parity(flags: FlagValues) -> int:
    model = _load(flags)
    from tf_lenet.parity.engines import parity

    result = parity(model, _data_if_any(flags, model))
    _print(flags, result, tables.parity)
    return not result["ok"]


def predict(flags: FlagValues, *paths: str) -> int:
    if not paths:
        raise LenetError("Give predict some picture files or folders.")
    if flags.show and not flags.plot:
        raise LenetError("--show opens the picture of --plot. Give --plot=FILE.png too.")
    from tf_lenet.outputs import Outputs, has_receipt
    from tf_lenet.pictures.files import list_pictures
    from tf_lenet.reading.predict import predict

    files, plot = list_pictures(paths), _path(flags.plot)
    if plot and has_receipt("predict", plot):
        # A folder may hold the plot of an earlier call, which is not one of the user's pictures.
        named = set(map(Path, paths))
        files = [f for f in files if f in named or not (f.exists() and f.samefile(plot))]
    inputs = [*files, *_inputs(flags)] if plot else []
    outputs = Outputs("predict", [plot] if plot else [], force=flags.force, inputs=inputs)

    model = _load_without_data(flags)
    failed, read = False, []
    for reading in predict(model, files):
        if reading.error and not flags.json:
            print(f"Error: {reading.file}: {reading.error}", file=sys.stderr)
        else:
            _print(flags, reading.as_json(), tables.reading)
        failed |= bool(reading.error)
        read += [reading] if plot and not reading.error else []
    if plot and read:
        from tf_lenet.inspection.figures import plot_readings

        outputs.write({plot: plot_readings(model, read)})
        _show(flags, [plot])
    return failed


def export(flags: FlagValues) -> None:
    from tf_lenet.export.exporting import Export

    export = Export(flags.format, flags.output, flags.force, _inputs(flags))
    _print(flags, export.write(_load_without_data(flags, assume=False)), tables.export)


def summary(flags: FlagValues) -> None:
    from tf_lenet.inspection.summary import of_checkpoint, of_recipe, summarise

    if flags.recipe and not flags.checkpoint:
        if flags.pixels or flags.copy is not None:
            raise LenetError("--pixels and --copy describe a checkpoint. Give --checkpoint too.")
        architecture = of_recipe(flags.recipe, flags.dataset, flags.data_dir)
    else:
        described = flags.recipe or flags.pixels or flags.dataset or flags.copy is not None
        recorded = None if described else of_checkpoint(flags.checkpoint or DEFAULT_CHECKPOINT)
        architecture = recorded or _load_without_data(flags, assume=False).architecture
    _print(flags, summarise(architecture), tables.summary)


def plot(flags: FlagValues) -> None:
    from tf_lenet.inspection.figures import FILE_NAMES, plot
    from tf_lenet.outputs import Outputs

    folder, image = Path(flags.output).expanduser(), _path(flags.image)
    inputs = [*_inputs(flags), *([image] if image else [])]
    outputs = Outputs("plot", [folder / n for n in FILE_NAMES], force=flags.force, inputs=inputs)
    model = _load(flags)
    pictures = {
        folder / n: png for n, png in plot(model, _data_if_any(flags, model), image).items()
    }
    outputs.write(pictures)
    paths = list(pictures)
    _print(flags, {"files": list(map(str, paths))}, lambda result: "\n".join(result["files"]))
    _show(flags, paths)


def recipes(flags: FlagValues, *names: str) -> None:
    if len(names) > 1:
        raise LenetError("Give one recipe's name, or none.")
    if names:
        recipe = recipe_files.load_recipe(names[0])
        _print(flags, msgspec.to_builtins(recipe), lambda _: recipe_files.recipe_as_toml(recipe))
    else:
        about = {n: recipe_files.load_recipe(n).description for n in recipe_files.built_in_names()}
        _print(flags, about, lambda _: tables.table(["Recipe", ""], list(about.items()), left=2))


def sweep(flags: FlagValues) -> int:
    from tf_lenet.training.sweep import sweep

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
    _print(flags, result, tables.sweep)
    return bool(result["failed"])


def _load(flags: FlagValues, assume: bool = True) -> "Model":
    from tf_lenet.loading import load

    keys = ("engine", "device", "recipe", "pixels", "dataset", "data_dir", "copy")
    given = {key: flags[key].value for key in keys if key in flags and flags[key].value is not None}
    return load(flags.checkpoint or DEFAULT_CHECKPOINT, **given, assume=assume)


def _load_without_data(flags: FlagValues, assume: bool = True) -> "Model":
    """For a command that reads no data set, where --dataset can only describe the model."""
    from tf_lenet.datasets.catalogue import canonical_name

    model = _load(flags, assume)
    recorded = model.record and model.record.dataset
    if (
        recorded
        and flags.dataset not in (None, NO_DATA, recorded)
        and canonical_name(flags.dataset) != recorded
    ):
        raise LenetError(f"--dataset would have no effect here: the run record says {recorded}.")
    return model


def _inputs(flags: FlagValues) -> Iterator[Path]:
    from tf_lenet.loading import input_files

    return input_files(flags.checkpoint or DEFAULT_CHECKPOINT, flags.recipe, flags.data_dir)


def _data_if_any(flags: FlagValues, model: "Model") -> "Dataset | None":
    return None if flags.dataset == NO_DATA else model.dataset()


def _path(text: str | None) -> Path | None:
    return None if text is None else Path(text).expanduser()


def _print(flags: FlagValues, result: Any, as_text: Callable[[Any], str]) -> None:
    print(_as_json(result) if flags.json else as_text(result))


def _as_json(result: Any) -> str:
    # NaN and Infinity are not JSON, so they become null.
    return json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None))


def _show(flags: FlagValues, paths: list[Path]) -> None:
    if flags.show:
        from tf_lenet.plots.window import show

        show(paths)
