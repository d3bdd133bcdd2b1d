"""A sweep's result: its variants in order, as a table and as pictures."""

import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from tf_lenet import plots
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.text_tables import table

if TYPE_CHECKING:
    from tf_lenet.plots.style import Drawings


class Ranking(dict[str, Any]):
    """What `sweep --json` prints: `runs`, `table` and `failed`. It shows itself as the table."""

    def __init__(
        self, records: Mapping[str, list[RunRecord]], failed: list[dict[str, Any]]
    ) -> None:
        rows = [_row(label, runs) for label, runs in records.items() if runs]
        rows.sort(key=lambda row: -row["validation_mean"])
        self._ranked = {row["variant"]: records[row["variant"]] for row in rows}
        runs = [msgspec.to_builtins(record) for runs in records.values() for record in runs]
        super().__init__(runs=runs, table=rows, failed=failed)

    def plot(self) -> "Drawings":
        """Figures by name: the learning "curves" laid over each other, and the "comparison"."""
        ranked = self._ranked.items()
        histories = {label: [run.history for run in runs] for label, runs in ranked}
        accuracies = {
            label: [run.validation_accuracy or 0 for run in runs] for label, runs in ranked
        }
        return plots.style.Drawings(
            curves=plots.training.overlaid(histories),
            comparison=plots.training.comparison(accuracies),
        )

    def __repr__(self) -> str:
        rows = [
            [
                row["variant"],
                row["runs"],
                _spread(row, "validation"),
                _spread(row, "test"),
                f"{row['parameters']:,}",
                f"{row['train_seconds']:.1f}",
            ]
            for row in self["table"]
        ]
        failures = [
            f"Failed: {f['variant']}, seed {f['seed']}: {f['error']}" for f in self["failed"]
        ]
        header = ["Ranked by validation", "Runs", "Validation", "Test", "Parameters", "Seconds"]
        return "\n".join([table(header, rows), *failures])


def _spread(row: dict[str, Any], split: str) -> str:
    deviation = row[f"{split}_std"]
    return f"{row[f'{split}_mean']:.2%}" + (
        "" if deviation is None else f" ± {100 * deviation:.2f}"
    )


def _row(label: str, runs: list[RunRecord]) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": label, "runs": len(runs)}
    for split in "validation", "test":
        accuracies = [getattr(run, f"{split}_accuracy") for run in runs]
        row[f"{split}_mean"] = statistics.mean(accuracies)
        row[f"{split}_std"] = statistics.stdev(accuracies) if len(runs) > 1 else None
    seconds = statistics.mean(run.train_seconds for run in runs)
    return row | {"parameters": runs[0].parameters, "train_seconds": seconds}
