"""`predict TABLE`: a model's answer for each row of a .csv or .npz file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_lenet.arrays import Array
from tf_lenet.datasets import npz, tables
from tf_lenet.datasets.decoding import prepare_all
from tf_lenet.datasets.describing import like_model
from tf_lenet.datasets.examples import shaped_images, stretched, white_of
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".txt", *tables.SUFFIXES)


class TableOfImages:
    """Making this reads the file, which needs no model."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise LenetError(f"There is no file {path}.")
        self.path, names = path, None
        if path.suffix.lower() == ".npz":
            images: Array = npz.images_to_label(path)
        else:
            images, _, names = tables.read_table(path)
        images = shaped_images(images, path)
        self._white, _ = white_of([images], path)
        self._images = images
        self._row_names = names or range(1, len(images) + 1)  # Kaggle counts from 1.

    def answers(self, engine: Engine, data: DataInfo) -> Iterator[dict[str, Any]]:
        # A few rows of the model's own data need not reach its white.
        white = data.white if self._white < data.white < 255 else self._white
        images, reasons = stretched(self._images, white), dict[int, str]()
        if like_model(data, images, data).prepared:
            images, reasons, _ = prepare_all(images, data)
        probabilities = engine.probabilities(images)
        answers = zip(
            self._row_names,
            probabilities.argmax(axis=1),
            probabilities.max(axis=1).tolist(),
            strict=True,
        )
        for place, (name, answer, probability) in enumerate(answers):
            result = {"text": data.class_names[answer], "probability": probability}
            yield {"file": str(self.path), "row": name} | (
                {"error": reasons[place]} if place in reasons else result
            )
