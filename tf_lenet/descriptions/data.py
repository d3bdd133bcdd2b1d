"""What a model needs to remember about its data set."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Shape

# For "digits", a picture is searched for separate digits. Images of "objects" may be mirrored in
# training. Neither is done for "symbols", such as letters.
Kind = Literal["digits", "objects", "symbols"]
NO_DATA = "none"  # As a data set's name: the model is of data that we do not have.
MNIST_SHAPE = (28, 28, 1)
DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class DigitStyle(Struct, frozen=True):
    """How a data set shows its digits. The defaults are MNIST's."""

    paper: int = 0  # Levels, in 0..255.
    ink: int = 255
    span: float = 20 / 28  # The share of the image that a digit's longer side takes.


class DataInfo(Struct, frozen=True, kw_only=True):
    name: str
    image_shape: Shape
    class_names: tuple[str, ...]
    kind: Kind = "symbols"
    # How pictures/preparing.py turns a picture into this model's input. None where nobody has
    # decided, as in formats 1 and 2 of the run record.
    preparation: Literal["digits", "whole"] | None = None
    digit_style: DigitStyle = DigitStyle()
    background: float | None = None  # The border's level in 0..1; None if it is not plain.
    folder: str | None = None  # The folder or the file that it was read from, if any.
    # Of the training images and labels, then the test ones; or of each part of a user's own files.
    fingerprint: tuple[str, ...] = ()
    # How the data is used. A run keeps these, so that it is always scored and resumed the same way.
    white: int = 255  # The number in the files that stands for full brightness.
    # Which rows are for validation. "a_tenth" is stratified too; "given" is a folder of them.
    held_out: Literal["first_rows", "stratified", "a_tenth", "given"] = "first_rows"
    # The level, in 0..1, of the gaps that distortions leave. None takes each image's own border.
    fill: float | None = 0.0
    rows: tuple[int, ...] = ()  # The training and test rows that were read, if not all of them.
    prepared: bool = False  # Whether its images went through `preparation`, as pictures do.
    # For a run that kept another model's classes: which of them each of the data's own became.
    class_map: tuple[int, ...] = ()

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def is_like_mnist(self) -> bool:
        """Whether class n is the digit n, in MNIST's size and tones."""
        return (
            self.kind == "digits"
            and self.class_names == numbered(self.classes)
            and (self.image_shape, self.digit_style) == (MNIST_SHAPE, DigitStyle())
        )


def preparation_for(kind: Kind) -> Literal["digits", "whole"]:
    return "digits" if kind == "digits" else "whole"


def with_kind(data: DataInfo, kind: Kind) -> DataInfo:
    return replace(data, kind=kind, preparation=preparation_for(kind))


def numbered(classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(classes)))


def digit_named(class_name: str) -> int | None:
    """7 for "7", "07", "digit_7" or "Seven"."""
    if class_name.casefold() in DIGIT_WORDS:
        return DIGIT_WORDS.index(class_name.casefold())
    match = re.fullmatch(r"(?:\D*[^\d-])?0*([0-9])", class_name)
    return int(match[1]) if match else None


def no_data(network: Architecture) -> DataInfo:
    names = numbered(network.classes)
    return DataInfo(
        name=NO_DATA, image_shape=network.input_shape, class_names=names, preparation="whole"
    )
