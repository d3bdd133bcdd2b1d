"""The pictures that the page sends: drawings, and people's files."""

import functools
import io
from typing import NamedTuple

from tf_lenet.descriptions.data import DataInfo
from tf_lenet.errors import LenetError
from tf_lenet.pictures import preparing
from tf_lenet.pictures.files import Picture, decode_picture
from tf_lenet.pictures.measures import to_grey, to_image
from tf_lenet.pictures.plain import plain_ink
from tf_lenet.pictures.writing import find_drawing, find_writing
from tf_lenet.reading.characters import Character, characters_in

PREVIEW_SIDE = 900

# The page sends a photo again for each digit that is opened, and as a run's weights change.
_decoded = functools.lru_cache(2)(decode_picture)


class Found(NamedTuple):
    picture: Picture
    characters: list[Character]
    turns: int
    problem: str | None  # Why `predict` would give no answer.


@functools.lru_cache(2)
def characters_of(file: bytes, data: DataInfo, is_drawing: bool) -> Found:
    picture = _decoded(file)
    try:
        return Found(
            picture,
            *characters_in(picture, data, find_drawing if is_drawing else find_writing),
            None,
        )
    except LenetError:
        if not is_drawing or not (ink := plain_ink(to_grey(picture.pixels)[None])[0]).any():
            raise
    # The first strokes of a digit are no writing yet, but the layers should follow them too.
    height, width = ink.shape
    character = Character((0, 0, width, height), preparing.image_of(ink, data))
    return Found(picture, [character], 0, "That does not look like a digit yet.")


def preview(file: bytes) -> bytes:
    """A JPEG of the picture as it is read. A browser cannot show HEIC or TIFF by itself."""
    image = to_image(_decoded(file).pixels)
    image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()
