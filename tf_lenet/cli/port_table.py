"""The result of `parity --against` as text."""

from tf_lenet.cli.tables import Result
from tf_lenet.text_tables import table


def port_table(result: Result) -> str:
    rows = [
        [
            _printable(check["name"]),
            *(f"{check[key]:.1e}" for key in ("difference", "tolerance")),
            "ok" if check["ok"] else "FAILED",
        ]
        for check in result["checks"]
    ]
    header = ["The port against the original", "Difference", "Tolerance", ""]
    lines = [table(header, rows), ""] if rows else []
    return "\n".join([*lines, _verdict(result["first_difference"]), *result["notes"]])


def _verdict(difference: Result | None) -> str:
    if difference is None:
        return "The port agrees with the original."
    where = f"The port DIFFERS, first at its layer {_printable(difference['layer'])}."
    if difference["cause"] is None:
        return f"{where} None of the usual mistakes explains it."
    rest = "With that undone, they agree." if difference["only"] else "More differs after it."
    return f"{where}\nLikely cause: {difference['cause']}; {difference['detail']}. {rest}"


def _printable(name: str) -> str:
    """A layer's name comes from a stranger's file, and must not steer the terminal.

    `printable` only drops control codes. This also spells out marks that reverse or hide text.
    """
    return name if name.isprintable() else ascii(name)
