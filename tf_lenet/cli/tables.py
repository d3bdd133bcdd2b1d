"""Results as text."""

from typing import Any

from tf_lenet.text_tables import printable, table

Result = dict[str, Any]


def evaluation(result: Result) -> str:
    rows = [
        [row["class"], row["correct"], row["total"], f"{row['accuracy']:.2%}"]
        for row in result["per_class"]
    ]
    return (
        f"Accuracy on {result['dataset']}: {result['accuracy']:.2%}"
        f" ({result['correct']:,} of {result['total']:,})\n"
        f"Top-5: {result['top5_accuracy']:.2%}\nLoss: {result['loss']:.4f}\n"
        + (
            f"Unread, and counted as wrong: {len(result['unread']):,}\n"
            if "unread" in result
            else ""
        )
        + "\n"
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


def source(result: Result) -> str:
    return printable(result["file"] + (f", row {result['row']}" if "row" in result else ""))


def reading(result: Result) -> str:
    """One line, with ` / ` between rows."""
    text = " / ".join(map(printable, result["text"].splitlines()))
    remarks = [", ".join(f"{digit['probability']:.1%}" for digit in result.get("digits", [result]))]
    if result.get("turned"):
        remarks.append(f"turned {result['turned']} degrees to the left")
    if not result.get("sure", True):
        doubted = [
            f"{d['text']} (no. {n})" for n, d in enumerate(result["digits"], 1) if not d["sure"]
        ]
        remarks.append(
            f"NOT SURE of {', '.join(doubted) if doubted else 'the marks that are no digits'}"
        )
    return f"{source(result)}: {text} ({printable('; '.join(remarks))})"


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
