"""run.json: all that is needed to understand, use, repeat or resume a run."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError

# Every later release must open every format: see the format_ folders in tests/fixtures.
FORMAT_VERSION = 3

Row = dict[str, int | float]


class Start(msgspec.Struct, frozen=True, kw_only=True):
    """The model that a run started from, and what it kept of that."""

    source: str
    sha256: str  # Of its weights, in the network's order.
    kept_last_layer: bool
    optimizer_steps: int  # That lie behind the optimiser's state; 0 if it began afresh.
    rehearsed: DataInfo | None  # The model's own data, if some was mixed into each batch.


class RunRecord(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    recipe: str
    dataset: str
    engine: str
    seed: int
    device: str
    towers: int
    parameters: int
    finished: bool = False
    steps: int = 0
    examples: int = 0
    train_seconds: float = 0.0
    test_accuracy: float | None = None
    test_top5_accuracy: float | None = None
    test_loss: float | None = None
    validation_accuracy: float | None = None
    validation_top5_accuracy: float | None = None
    validation_loss: float | None = None
    versions: dict[str, str]
    settings: Recipe  # The whole recipe, as it was run.
    # What the recipe itself said for each setting that a flag changed, so that --resume can tell
    # those flags from later edits to its file. None in format 1, which did not keep this.
    overridden: dict[str, Any] | None = None
    data: DataInfo
    start: Start | None = None  # None if it began from random weights.
    history: list[Row] = []
    epoch_sums: dict[str, float] = {}  # The running totals of an unfinished epoch.
    sha256: dict[str, str] = {}  # Of the checkpoint's files, by suffix.

    @property
    def architecture(self) -> Architecture:
        return Architecture.build(self.settings.layers, self.data.image_shape, self.data.classes)

    @property
    def optimizer_steps(self) -> int:
        return self.steps + (self.start.optimizer_steps if self.start else 0)

    @property
    def headline(self) -> str:
        score = "" if self.test_accuracy is None else f": {self.test_accuracy:.2%} on the test set"
        return f"{self.recipe} on {self.dataset}{score}"

    def to_json(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), indent=1).encode() + b"\n"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _from_format_1(record: RunRecord) -> RunRecord:
    """Format 1 did not say how its data was used, because that was always the same."""
    # It took only the rows of EMNIST's letters that TensorFlow Datasets keeps.
    letters = (
        re.match(r"emnist/letters\b", record.dataset, re.IGNORECASE) and not record.data.folder
    )
    rows = (88_800, 14_800) if letters else ()
    data = replace(record.data, white=255, held_out="first_rows", fill=0.0, rows=rows)
    return replace(record, data=data)


def parse_record(data: bytes, path: Path) -> RunRecord:
    try:
        table = json.loads(data)
        version = table.get("format_version") if isinstance(table, dict) else None
        if version in (1, 2, FORMAT_VERSION):
            # Format 3 only added fields, whose defaults say what format 2 meant.
            record = replace(msgspec.convert(table, RunRecord), format_version=FORMAT_VERSION)
            return _from_format_1(record) if version == 1 else record
        problem = "it states no known format_version"
    except (ValueError, msgspec.ValidationError) as error:
        version, problem = None, str(error)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise LenetError(
            f"{path} has format {version}, newer than this release's {FORMAT_VERSION}."
            " Upgrade tf-lenet to open it."
        )
    raise LenetError(
        f"{path} is damaged, or is not a run record: {problem}."
        " Move it away to open the checkpoint without it."
    )
