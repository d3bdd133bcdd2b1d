"""One model as the page shows it. Each method's result goes to the page as JSON."""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tf_lenet.arrays import Array, Arrays, as_floats
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.engine_choice import make_engine
from tf_lenet.errors import LenetError
from tf_lenet.inspection import units
from tf_lenet.inspection.summary import settings_text, summarise
from tf_lenet.maths.metrics import worst_mistakes
from tf_lenet.model import Model
from tf_lenet.page import sheets
from tf_lenet.page.uploads import characters_of
from tf_lenet.reading.predict import Reading, name_marks

Json = dict[str, Any]

DRAWING_SIDE = 96  # Pixels, unless the model's input has more.
THUMBNAILS = 12  # At a time.
MAX_BARS, MAX_TERMS, MAX_NUMBERS, MAX_PRODUCTS = 10, 24, 49, 8


class Viewer:
    """`weights` gives the latest ones, and never changes a dict that it has given."""

    def __init__(
        self, model: Model, weights: Callable[[], Arrays], test_data: Callable[[], Dataset]
    ) -> None:
        self.architecture, self.data, self.origins = model.architecture, model.data, model.origins
        self._weights, self._test_data = weights, functools.cache(test_data)
        self._device, self._loading = model.device, threading.Lock()
        # The twin has a lock of its own, so that a drawing never waits for it.
        self._models = {
            engine: (
                threading.Lock(),
                Model(model.architecture, weights(), model.data, None, engine, model.device),
            )
            for engine in ("v1", "keras")
        }
        self._mistakes: tuple[Arrays, Array, Array] | None = None

    def about(self) -> Json:
        layers = summarise(self.architecture, self.origins)["layers"]
        return {
            "dataset": self.data.name.split(":")[-1],
            "parameters": self.architecture.parameters,
            "reads_digits": self.data.preparation == "digits",
            "input_shape": self.data.image_shape,
            "drawing_side": max(DRAWING_SIDE, *self.data.image_shape[:2]),
            "classes": self.data.class_names,
            "layers": [
                {key: row[key] for key in ("name", "type", "output_shape", "original_name")}
                | {"settings": settings_text(row), "shown": not units.only_passes_on(layer)}
                for row, layer in zip(layers, self.architecture.layers, strict=True)
            ],
        }

    def look_at_picture(self, file: bytes, is_drawing: bool, opened: int) -> Json:
        """What `predict` reads in it, with the insides for mark number `opened`, or the last."""
        picture, characters, turns, problem = characters_of(file, self.data, is_drawing)
        reading, weights = Reading(picture, turns=turns), self._weights()
        with self._model("v1", weights) as model:
            name_marks(model.engine, self.data, [reading], [characters])
        images = {n: each.image for n, each in enumerate(characters) if each.image is not None}
        opened = opened if opened in images else max(images) if is_drawing else min(images)
        width, height = (side * picture.scale for side in picture.pixels.shape[1::-1])
        marks = [
            {
                "text": mark.text,
                "sure": mark.sure,
                "box": np.divide(mark.character.box, [width, height] * 2).tolist(),
                "opens": number in images,
            }
            for number, mark in enumerate(reading.marks)
        ]
        return self._insides(images[opened], weights) | {
            "text": "?" if problem else reading.text,
            "sure": reading.sure and not problem,
            "note": problem or reading.error,
            "turned": 90 * turns,
            "marks": marks if self.data.preparation == "digits" and not problem else [],
            "opened": opened,
        }

    def look_at_test_image(self, row: int) -> Json:
        data = self._tests()
        if row >= len(data.test_labels):
            raise LenetError(f"This model's data has only {len(data.test_labels):,} test images.")
        insides = self._insides(data.test_images[row], self._weights())
        best = max(insides["bars"], key=lambda bar: bar["probability"])
        return insides | {"text": best["name"], "label": self._name(data.test_labels[row])}

    def look_at_nothing(self) -> Json:
        is_digits = self.data.preparation == "digits"
        paper = self.data.digit_style.paper if is_digits else 255 * (self.data.background or 0)
        return self._insides(np.full(self.data.image_shape, paper, np.uint8), self._weights())

    def thumbnails(self, first: int, mistakes: bool) -> Json:
        data, answers = self._tests(), None
        rows = np.arange(len(data.test_labels))
        if mistakes:
            rows, answers = self._worst_mistakes(data)
        return {
            "total": len(rows),
            "images": [
                {
                    "row": row,
                    "image": sheets.of_image(data.test_images[row]),
                    "label": self._name(data.test_labels[row]),
                    "answer": None if answers is None else self._name(answers[row]),
                }
                for row in rows[first : first + THUMBNAILS].tolist()
            ],
        }

    def unit(self, pixels: bytes, depth: int, index: int) -> Json:
        """Unit number `index` of layer number `depth`, counted map by map and row by row."""
        shaped_layers = self.architecture.shaped_layers
        shape = shaped_layers[depth].output_shape if depth < len(shaped_layers) else (0,)
        if index >= math.prod(shape):
            raise LenetError("The network has no such unit.")
        first, *rest = map(int, np.unravel_index(index, (shape[-1], *shape[:-1])))
        place, layer = (*rest, first), shaped_layers[depth].layer
        image, weights = self._image(pixels), self._weights()
        outputs = self._outputs("v1", image, weights) | {units.INPUT: as_floats(image)}
        unit = units.explain(self.architecture, weights, outputs, depth, place)
        terms = sorted(unit.terms, key=lambda term: -abs(term.total))
        scale = sheets.peak_of(outputs[unit.source])
        weight_scale = max(
            (sheets.peak_of(t.weights) for t in terms if t.weights is not None), default=0
        )
        is_last = depth == len(shaped_layers) - 1
        is_flat = bool(terms) and terms[0].inputs.ndim == 1
        names = [each.name for each in self.architecture.layers]
        return {
            "place": place,
            "class_name": self._name(index) if is_last else None,
            "probability": float(outputs["probabilities"][index]) if is_last else None,
            "products": _largest_products(terms[0]) if is_flat else [],
            "source": names.index(unit.source) if unit.source in names else -1,
            "patch": unit.patch,
            "field": unit.field,
            "terms": [
                {
                    "map": term.source,
                    "inputs": _grid(term.inputs, scale),
                    "weights": None if term.weights is None else _grid(term.weights, weight_scale),
                    "total": term.total,
                }
                for term in terms[:MAX_TERMS]
            ],
            "maps": [term.source for term in terms],
            "others": sum(term.total for term in terms[MAX_TERMS:]),
            "lines": [(words, float(value)) for words, value in unit.lines],
            "activation": layer.activation,
            "value": float(outputs[layer.name][place]),
        }

    def twin_gaps(self, pixels: bytes) -> Json:
        """The largest difference between the two engines, in each layer and in the result."""
        image, weights = self._image(pixels), self._weights()
        ours, twins = (self._outputs(engine, image, weights) for engine in ("v1", "keras"))
        for engine, outputs in ("v1", ours), ("keras", twins):
            with self._model(engine, weights) as model:  # As it scores, which rounds differently.
                outputs["probabilities"] = model.predict(as_floats(image))[0]
        gaps = {name: float(np.abs(ours[name] - twins[name]).max()) for name in ours}
        layers = [gaps[layer.name] for layer in self.architecture.layers]
        return {"layers": layers, "probabilities": gaps["probabilities"]}

    def _insides(self, image: Array, weights: Arrays) -> Json:
        outputs = self._outputs("v1", image, weights)
        probabilities = outputs["probabilities"]
        kernel = next(iter(units.kernels(self.architecture, weights).values()), None)
        return {
            "input": sheets.of_image(image),
            "layers": [
                None if units.only_passes_on(layer) else sheets.of_values(outputs[layer.name])
                for layer in self.architecture.layers
            ],
            "filters": None if kernel is None else sheets.of_filters(kernel),
            "bars": [
                {"name": self._name(index), "probability": float(probabilities[index])}
                for index in sorted(probabilities.argsort()[-MAX_BARS:])
            ],
        }

    def _outputs(self, engine: str, image: Array, weights: Arrays) -> Arrays:
        with self._model(engine, weights) as model:
            return {name: batch[0] for name, batch in model.activations(as_floats(image)).items()}

    @contextlib.contextmanager
    def _model(self, engine: str, weights: Arrays) -> Iterator[Model]:
        lock, model = self._models[engine]
        with lock:
            model.weights = weights
            yield model

    def _worst_mistakes(self, data: Dataset) -> tuple[Array, Array]:
        """Their rows, and the answer for every row."""
        weights = self._weights()
        if not self._mistakes or self._mistakes[0] is not weights:
            # This may take seconds, so it has an engine of its own.
            engine = make_engine("v1", self.architecture, weights, self._device)
            probabilities = engine.probabilities(data.test_images)
            rows = worst_mistakes(probabilities, data.test_labels)
            self._mistakes = weights, rows, probabilities.argmax(axis=1)
        return self._mistakes[1:]

    def _tests(self) -> Dataset:
        with self._loading:
            return self._test_data()

    def _name(self, label: int) -> str:
        return self.data.class_names[label]

    def _image(self, pixels: bytes) -> Array:
        if len(pixels) != math.prod(self.data.image_shape):
            raise LenetError("These pixels are not an input of this model.")
        return np.frombuffer(pixels, np.uint8).reshape(self.data.image_shape)


def _largest_products(term: units.Term) -> list[tuple[int, float, float, float]]:
    """Of a flat input, which has too many to write them all out: place, value, weight, product."""
    assert term.weights is not None
    products = term.inputs * term.weights
    places = np.argsort(-np.abs(products))[:MAX_PRODUCTS].tolist()
    return [(n, float(term.inputs[n]), float(term.weights[n]), float(products[n])) for n in places]


def _grid(values: Array, peak: float) -> Json:
    """A few values are written out as well as painted. JSON has null for NaN."""
    rows = sheets.in_rows(values) if values.ndim == 1 else values
    numbers = rows.tolist() if rows.size <= MAX_NUMBERS and rows.shape[1] <= 7 else None
    return {"sheet": sheets.of_values(rows, peak), "numbers": numbers}
