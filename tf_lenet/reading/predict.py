"""`predict`: what a model reads in pictures."""

import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError
from tf_lenet.pictures.files import Picture, list_pictures, read_picture
from tf_lenet.pictures.preparing import NO_DIGIT
from tf_lenet.reading.characters import Character, characters_in
from tf_lenet.reading.naming import Named, named
from tf_lenet.runtime import cores

FILES_AT_ONCE = 32  # They share one call of the network. More would keep the answers waiting.
MAX_THREADS = 8  # Each may hold 100 MB for a photo.
THUMBNAIL_BYTES = 4096


@dataclass
class Reading:
    source: Path | Picture
    error: str | None = None
    marks: list[Named] = field(default_factory=list)  # Or one for a picture that is taken whole.
    turns: int = 0

    @property
    def digits(self) -> list[Named]:
        return [mark for mark in self.marks if mark.probabilities is not None]

    @property
    def text(self) -> str:
        # Classes that are called by words, such as "seven", must not run together.
        gap = " " if any(len(mark.text) > 1 for mark in self.marks) else ""
        return "".join(
            (m.character.before or gap * bool(n)) + m.text for n, m in enumerate(self.marks)
        )

    @property
    def sure(self) -> bool:
        return all(mark.sure for mark in self.marks)

    def picture(self) -> Picture:
        return read_picture(self.source) if isinstance(self.source, Path) else self.source

    def as_json(self) -> dict[str, Any]:
        file = str(self.source) if isinstance(self.source, Path) else None
        if self.error:
            return {"file": file, "error": self.error}

        def described(mark: Named) -> dict[str, Any]:
            box = list(mark.character.box)
            return {
                "text": mark.text,
                "probability": mark.probability,
                "sure": mark.sure,
                "box": box,
            }

        return {
            "file": file,
            "text": self.text,
            "sure": self.sure,
            "digits": list(map(described, self.digits)),
            "other_marks": [described(mark) for mark in self.marks if mark.probabilities is None],
            "turned": 90 * self.turns,
        }


def predict(
    engine: Engine, data: DataInfo, paths: Sequence[str | os.PathLike[str]]
) -> Iterator[Reading]:
    """A reading for each file, in order. A file that fails has an `error` and stops no other."""
    files = iter(list_pictures(paths))
    while some := list(itertools.islice(files, FILES_AT_ONCE)):
        yield from _read(engine, data, some)


def read_one(engine: Engine, data: DataInfo, source: Path | Picture) -> Reading:
    (reading,) = _read(engine, data, [source])
    if reading.error:
        raise LenetError(
            f"{source}: {reading.error}" if isinstance(source, Path) else reading.error
        )
    return reading


def _read(engine: Engine, data: DataInfo, sources: Sequence[Path | Picture]) -> list[Reading]:
    readings = list(map(Reading, sources))
    # A photo's time is spent in NumPy, SciPy and Pillow, which let other threads run. A thumbnail's
    # is spent in Python, where threads only get in each other's way.
    files = [source for source in sources if isinstance(source, Path) and os.path.isfile(source)]
    photos = sum(file.stat().st_size > THUMBNAIL_BYTES for file in files)
    with ThreadPoolExecutor(max(min(photos, cores(), MAX_THREADS), 1)) as pool:
        found = list(pool.map(_characters, readings, itertools.repeat(data)))
    name_marks(engine, data, readings, found)
    return readings


def name_marks(
    engine: Engine, data: DataInfo, readings: list[Reading], found: list[list[Character]]
) -> None:
    """Fills in each reading, from the characters that were found for it."""
    images = [each.image for characters in found for each in characters if each.image is not None]
    answers: Iterator[Array] = iter(engine.probabilities(np.array(images)) if images else [])
    for reading, characters in zip(readings, found, strict=True):
        reading.marks = [
            named(c, None if c.image is None else next(answers), data) for c in characters
        ]
        if characters and not reading.digits:
            reading.error = NO_DIGIT


def _characters(reading: Reading, data: DataInfo) -> list[Character]:
    try:
        characters, reading.turns = characters_in(reading.picture(), data)
    except LenetError as error:
        characters, reading.error = [], str(error)
    return characters
