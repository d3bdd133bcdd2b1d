"""The flags that the commands on a checkpoint share, as a call of `load`."""

from collections.abc import Iterator
from pathlib import Path

from absl.flags import FlagValues

from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.locating import locate
from tf_lenet.descriptions.data import NO_DATA
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import AS_STATED
from tf_lenet.loading import input_files, load
from tf_lenet.model import Model


def load_model(flags: FlagValues, assume: bool = True) -> Model:
    keys = ("engine", "device", "recipe", "pixels", "dataset", "data_dir", "copy", "keep_prob")
    given = {key: flags[key].value for key in keys if key in flags and flags[key].value is not None}
    if assume:  # These commands give the model pixels, even with --dataset=none.
        given.setdefault("pixels", AS_STATED)
    if not assume and flags.device == "auto":  # `export` and `summary` gain nothing from a card.
        given["device"] = "cpu"
    return load(flags.checkpoint or DEFAULT_CHECKPOINT, **given, assume=assume, configure=True)


def load_without_data(flags: FlagValues, assume: bool = True) -> Model:
    """For a command that reads no data set, where --dataset can only describe the model."""
    if flags.data_dir and not Path(flags.data_dir).expanduser().is_dir():
        raise LenetError(f"The data folder {flags.data_dir} does not exist.")
    model = load_model(flags, assume)
    recorded = model.record and model.record.dataset
    if (
        recorded
        and flags.dataset not in (None, NO_DATA, recorded)
        and locate(flags.dataset, None).name != recorded
    ):
        raise LenetError(f"--dataset would have no effect here: the run record says {recorded}.")
    return model


def inputs_of(flags: FlagValues) -> Iterator[Path]:
    return input_files(
        flags.checkpoint or DEFAULT_CHECKPOINT, flags.recipe, flags.dataset, flags.data_dir
    )


def data_if_any(flags: FlagValues, model: Model) -> Dataset | None:
    return None if flags.dataset == NO_DATA else model.dataset()
