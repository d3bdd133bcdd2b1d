"""Results as text."""

from collections.abc import Sequence
from typing import Any

from tf_lenet.descriptions.layers import show_shape

Result = dict[str, Any]


def table(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are aligned left, and the others right."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def evaluation(result: Result) -> str:
    rows = [
        [row["class"], row["correct"], row["total"], f"{row['accuracy']:.2%}"]
        for row in result["per_class"]
    ]
    return (
        f"Accuracy on {result['dataset']}: {result['accuracy']:.2%}"
        f" ({result['correct']:,} of {result['total']:,})\n"
        f"Top-5: {result['top5_accuracy']:.2%}\nLoss: {result['loss']:.4f}\n\n"
    ) + table(["Class", "Correct", "Total", "Accuracy"], rows)


def parity(result: Result) -> str:
    rows = [
        [
            check["name"],
            *(f"{check[key]:.1e}" for key in ("difference", "worst", "tolerance")),
            "ok" if check["ok"] else "FAILED",
        ]
        for check in result["checks"]
    ]
    verdict = "The engines agree." if result["ok"] else "The engines DIFFER."
    return f"{table(['v1 against Keras', 'Median', 'Worst', 'Tolerance', ''], rows)}\n\n{verdict}"


def reading(result: Result) -> str:
    probabilities = ", ".join(f"{digit['probability']:.1%}" for digit in result["digits"])
    return f"{result['file']}: {result['text']} ({probabilities})"


def export(result: Result) -> str:
    return (
        f"Wrote {result['output']}. It takes float32 [N, {str(result['input_shape'])[1:-1]}], and"
        f" its probabilities are within {result['difference']:.1e} of the checkpoint's."
    )


def summary(result: Result) -> str:
    def counts(row: Result) -> list[str]:
        sizes = [f"{row[key] / 1000:,.1f}" for key in ("weight_bytes", "output_bytes")]
        return [f"{row['parameters']:,}", f"{row['multiply_adds']:,}", *sizes]

    rows = [
        [
            layer["name"],
            f"{layer['type']}, {layer['activation']}".removesuffix(", none"),
            show_shape(layer["input_shape"]),
            show_shape(layer["output_shape"]),
            *counts(layer),
        ]
        for layer in result["layers"]
    ]
    header = ["Layer", "Type", "Input", "Output", "Parameters", "Multiply-adds"]
    total = ["Total", "", "", "", *counts(result)]
    return table([*header, "Weights kB", "Output kB"], [*rows, total], left=2)


def sweep(result: Result) -> str:
    def spread(row: Result, split: str) -> str:
        deviation = row[f"{split}_std"]
        return f"{row[f'{split}_mean']:.2%}" + (
            "" if deviation is None else f" ± {100 * deviation:.2f}"
        )

    rows = [
        [
            row["variant"],
            row["runs"],
            spread(row, "validation"),
            spread(row, "test"),
            f"{row['parameters']:,}",
            f"{row['train_seconds']:.1f}",
        ]
        for row in result["table"]
    ]
    failures = [f"Failed: {f['variant']}, seed {f['seed']}: {f['error']}" for f in result["failed"]]
    header = ["Ranked by validation", "Runs", "Validation", "Test", "Parameters", "Seconds"]
    return "\n".join([table(header, rows), *failures])
