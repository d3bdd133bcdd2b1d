"""What a model needs to remember about its data set."""

from typing import Literal

from msgspec import Struct

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Shape

# For "digits", a picture is searched for separate digits. Images of "objects" may be mirrored in
# training. Neither is done for "symbols", such as letters.
Kind = Literal["digits", "objects", "symbols"]
NO_DATA = "none"  # As a data set's name: the model is of data that we do not have.


class DataInfo(Struct, frozen=True, kw_only=True):
    name: str
    image_shape: Shape
    class_names: tuple[str, ...]
    kind: Kind = "symbols"
    background: float | None = None  # The border's level in 0..1; None if it is not plain.
    folder: str | None = None  # Where its IDX files were, if it came from --data_dir.
    fingerprint: tuple[str, ...] = ()  # Of the training images and labels, then the test ones.
    # How the data is used. A run keeps these, so that it is always scored and resumed the same way.
    white: int = 255  # The number in the files that stands for full brightness.
    held_out: Literal["first_rows", "stratified"] = "first_rows"  # Which rows are for validation.
    # The level, in 0..1, of the gaps that distortions leave. None takes each image's own border.
    fill: float | None = 0.0
    rows: tuple[int, ...] = ()  # The training and test rows that were read, if not all of them.

    @property
    def classes(self) -> int:
        return len(self.class_names)


def numbered(classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(classes)))


def no_data(network: Architecture) -> DataInfo:
    names = numbered(network.classes)
    return DataInfo(name=NO_DATA, image_shape=network.input_shape, class_names=names)
