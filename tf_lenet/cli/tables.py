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
    sizes = ", ".join(map(str, result["input_shape"]))
    if result["quantize"]:
        rows = [
            [kind, f"{result[f'bytes_{when}']:,}", f"{result[f'accuracy_{when}']:.2%}"]
            for kind, when in [("float32", "before"), ("int8", "after")]
        ]
        return (
            f"Wrote {result['output']}, calibrated on {result['calibration_rows']:,} training"
            f" images of {result['dataset']}.\nIt takes int8 [1, {sizes}]: for a pixel in 0..1,"
            f" round(pixel / scale) + zero point, with scale {result['input_scale']:.9g} and zero"
            f" point {result['input_zero_point']}.\n\n"
        ) + table(["TFLite", "Bytes", "Test accuracy"], rows)
    if result["format"] == "checkpoint":  # Its images are flat, as the blog's are.
        sizes = sizes.replace(", ", " * ")
    return (
        f"Wrote {result['output']}. It takes float32 [N, {sizes}], and"
        f" its probabilities are within {result['difference']:.1e} of the checkpoint's."
    )


def summary(result: Result) -> str:
    def counts(row: Result) -> list[str]:
        sizes = [f"{row[key] / 1000:,.1f}" for key in ("weight_bytes", "output_bytes")]
        return [f"{row['parameters']:,}", f"{row['multiply_adds']:,}", *sizes]

    def settings(layer: Result) -> str:
        words = [f"rate {layer['dropout_rate']:g}"] if layer["dropout_rate"] is not None else []
        if layer["kernel"]:
            stride = show_shape(tuple(dict.fromkeys(layer["stride"])))  # 2, rather than 2x2.
            words += [show_shape(layer["kernel"]), f"stride {stride}", layer["padding"]]
        return ", ".join([*words, layer["activation"]]).removesuffix("none").rstrip(", ")

    def origin(layer: Result) -> str:
        weights = f" ({', '.join(layer['original_weights'])})" if layer["original_weights"] else ""
        # A stranger's names may hold a terminal's control codes.
        return "".join(filter(str.isprintable, (layer["original_name"] or "") + weights))

    layers = result["layers"]
    rows = [
        [
            *(layer["name"], origin(layer), layer["type"], settings(layer)),
            *map(show_shape, (layer["input_shape"], layer["output_shape"])),
            *counts(layer),
        ]
        for layer in layers
    ]
    header = ["Layer", "Originally", "Type", "Settings", "Input", "Output"]
    header += ["Parameters", "Multiply-adds", "Weights kB", "Output kB"]
    lines = [header, *rows, ["Total", *[""] * 5, *counts(result)]]
    if any(map(origin, layers)):
        return table(lines[0], lines[1:], left=4)
    header, *rows = ([name, *rest] for name, _, *rest in lines)
    return table(header, rows, left=3)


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
