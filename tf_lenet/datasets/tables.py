"""CSV files with an image to a row, as Kaggle gives them and as spreadsheets save them."""

import collections
import csv
import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.datasets.examples import ALL, PART_NAMES, TRAIN, Examples, from_arrays
from tf_lenet.disk.wrong_downloads import describe_wrong_download
from tf_lenet.errors import LenetError

SUFFIXES = (".csv", ".tsv")
MAX_BYTES = 1_000_000_000
LABEL = re.compile(r"labels?|class|target|digit|category|character|y", re.IGNORECASE)
ROW_NAME = re.compile(r"|(image|row)?[ _]?id|index|unnamed: ?\d+", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Table(NamedTuple):
    pixels: Array  # float32 [rows, pixels]
    labels: Array | None
    row_names: list[str] | None  # From a column such as `id`.


def read_tables(path: Path) -> Examples:
    """One file, or a folder's files for training, validation and testing."""
    files = {ALL: path} if path.is_file() else _parts_in(path)
    tables = {part: read_table(file) for part, file in files.items()}
    parts = {part: (t.pixels, t.labels) for part, t in tables.items() if t.labels is not None}
    if not parts:
        raise LenetError(f"{path} has no column of labels. `predict` labels such a file's rows.")
    examples = from_arrays(f"csv:{path.stem}", parts, str(path))
    examples.notes += [
        f"{files[part].name} has no labels, and is left out." for part in files if part not in parts
    ]
    return examples


def files_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
    )


def read_table(path: Path) -> Table:
    lines, delimiter = _lines_of(path)

    def cells(line: str) -> list[str]:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        ]

    # A title may stand above the table.
    width = max(sum(map(bool, cells(line))) for line in list(lines.values())[:20])
    for number in list(lines):
        if sum(map(bool, first := cells(lines[number]))) > width / 2:
            break
        del lines[number]
    header = first if _is_header(first) else None
    if header:
        del lines[number]
    if not lines:
        raise LenetError(f"{path} has a header, but no rows.")
    while not first[-1]:
        first.pop()
    for number, line in lines.items():
        if line.count(delimiter) + 1 != len(first):
            row = cells(line)
            if len(row) < len(first) or any(row[len(first) :]):
                raise LenetError(
                    f"Line {number} of {path} has {len(row)} values, and not {len(first)}."
                )

    def text_of(column: int) -> Array:
        read = np.loadtxt(
            lines.values(), str, None, delimiter, usecols=column, ndmin=1, quotechar='"'
        )
        return np.strings.strip(read)

    named = [i for i, name in enumerate(header or []) if ROW_NAME.fullmatch(name)]
    if not header and first[0] in ("0", "1") and len(lines) > 10:
        counted = np.arange(len(lines)) + int(first[0])
        named = [0] if np.array_equal(text_of(0), counted.astype(str)) else []
    columns = [i for i in range(len(first)) if i not in named]
    label = _label_column(path, header, columns, text_of)
    columns = _pixel_columns(header, [i for i in columns if i != label])
    if math.isqrt(len(columns)) ** 2 != len(columns) or len(columns) < 4:
        raise LenetError(
            f"{path} has {len(first)} columns. A row must be a square of grey pixels, such as 784"
            " for 28x28, with or without a label. Save other images as .npz, or as pictures."
        )
    # Where a semicolon parts the cells, a comma is the decimal mark.
    rows = (
        lines.values() if delimiter == "," else (line.replace(",", ".") for line in lines.values())
    )
    try:
        pixels = np.loadtxt(
            rows, np.float32, None, delimiter, usecols=columns, ndmin=2, quotechar='"'
        )
    except ValueError as error:
        if not (place := re.search(r"string (.*) to \w+ at row (\d+), column (\d+)", str(error))):
            raise LenetError(f"{path} cannot be read: {error}") from None
        raise LenetError(
            f"Line {list(lines)[int(place[2])]} of {path} has {place[1]} in column {place[3]},"
            " where a pixel's number belongs."
        ) from None
    if len(pixels) != len(lines):
        raise LenetError(f"{path} has a quotation mark that is never closed.")
    ids = [i for i in named if header and "id" in header[i].lower()]
    return Table(
        pixels,
        None if label is None else _labels(path, text_of(label), list(lines)),
        text_of(ids[0]).tolist() if ids else None,
    )


def _parts_in(folder: Path) -> dict[str, Path]:
    files, parts = files_in(folder), dict[str, Path]()
    for part, words in PART_NAMES.items():
        named = [f for f in files if re.search(f"(?<![a-z])({words})(?![a-z])", f.stem.lower())]
        if len(named) > 1 or (part == TRAIN and not named and len(files) > 1):
            raise LenetError(
                f"{folder} holds {', '.join(f.name for f in files)}. Give one of them."
            )
        if named:
            parts[part] = named[0]
    return parts or {ALL: files[0]}


def _lines_of(path: Path) -> tuple[dict[int, str], str]:
    """The lines that hold anything, by their numbers, and the character between cells."""
    if path.stat().st_size > MAX_BYTES:
        raise LenetError(
            f"{path} is larger than the limit of {MAX_BYTES / 1e9:g} GB. Save it as .npz."
        )
    data = path.read_bytes()
    if instead := describe_wrong_download(data[:200]):
        raise LenetError(f"{path} is {instead}.")
    try:
        lines = data.decode(json.detect_encoding(data)).splitlines()
    except UnicodeDecodeError:
        raise LenetError(f"{path} is not Unicode text. Save it as CSV in UTF-8.") from None
    start = "".join(lines[:20])
    delimiter = max(";\t|", key=start.count)
    if start.count(delimiter) <= start.count(",") / 2:  # Else any commas are decimal marks.
        delimiter = ","
    filled = {n: line for n, line in enumerate(lines, 1) if line.strip(f'{delimiter} \t"\x1a')}
    if not filled:
        raise LenetError(f"{path} is empty.")
    return filled, delimiter


def _is_header(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    # Columns with no names are numbered by pandas, from 0.
    counts_up = len(numbers) > 3 and any(
        numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1)
    )
    return counts_up or len(numbers) < sum(map(bool, cells)) / 2


def _label_column(
    path: Path, header: list[str] | None, columns: list[int], text_of: Callable[[int], Array]
) -> int | None:
    if named := [i for i in columns if header and LABEL.fullmatch(header[i])]:
        return named[0]
    if len(columns) < 2 or math.isqrt(len(columns) - 1) ** 2 != len(columns) - 1:
        return None
    ends = columns[0], columns[-1]
    if header:  # The pixels' names differ only in their numbers.
        usual = re.sub(r"\d", "", header[columns[1]])
        if len(odd := [i for i in ends if re.sub(r"\d", "", header[i]) != usual]) == 1:
            return odd[0]
    # The other end is a corner pixel, which hardly varies; or varies more than labels do.
    counts = [np.unique(text_of(end), return_counts=True)[1] for end in ends]
    plain = [bool(count.max() > 0.95 * count.sum()) for count in counts]
    if plain[0] != plain[1]:
        return ends[plain[0]]
    if plain[0]:
        return ends[0]
    if max(map(len, counts)) > 2 * min(map(len, counts)):
        return ends[len(counts[1]) < len(counts[0])]
    raise LenetError(
        f"Either the first or the last column of {path} may be the labels. Give it a header line"
        " that names one `label`."
    )


def _pixel_columns(header: list[str] | None, columns: list[int]) -> list[int]:
    """Names such as pixel7 say which columns are pixels, and their order, which sorting spoils."""
    by_word = collections.defaultdict(list)
    for column in columns:
        if header and (name := re.fullmatch(r"(\D*)([0-9]{1,9})", header[column])):
            by_word[name[1]].append((int(name[2]), column))
    numbered = sorted(by_word[max(by_word, key=lambda word: len(by_word[word]), default="")])
    is_clear = len(dict(numbered)) == len(numbered) > 0.9 * len(columns)
    return [column for _, column in numbered] if is_clear else columns


def _labels(path: Path, texts: Array, line_numbers: list[int]) -> Array:
    if (empty := np.flatnonzero(texts == "")).size:
        raise LenetError(f"Line {line_numbers[empty[0]]} of {path} has no label.")
    distinct = np.unique(texts)
    words = [text for text in distinct if not NUMBER.fullmatch(text)]
    if not words:
        return np.strings.replace(texts, ",", ".").astype(float)
    if (
        len(words) < len(distinct) / 2
        and (rows := np.flatnonzero(np.isin(texts, words))).size < len(texts) / 100 + 1
    ):
        raise LenetError(
            f"Line {line_numbers[rows[0]]} of {path} has the label {texts[rows[0]]}, where the"
            " others are numbers."
        )
    return texts
