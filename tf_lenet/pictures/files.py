"""Finds picture files, and decodes each into upright 8-bit pixels or says why it cannot."""

import math
import os
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from tf_lenet.errors import LenetError
from tf_lenet.pictures.colours import to_grey_or_rgb
from tf_lenet.pictures.decoders import open_picture, upright_turn
from tf_lenet.pictures.depths import load_eight_bits

MAX_PIXELS = 300_000_000  # Phones reach 200 million.
WORKING_PIXELS = 1_000_000  # Enough for a ballpoint's line in a photo of a whole page.

EXTENSIONS = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".tif"}
    | {".tiff", ".webp", ".avif", ".jp2", ".ico", ".tga", ".heic", ".heif", ".hif"}
)
# How PNG, GIF and AVIF files start: this tells a broken picture from another kind of file.
SIGNATURE = re.compile(rb"\x89PNG|GIF8|....ftyp(avi[fs]|mif1|msf1)", re.DOTALL)

_USE_A_PICTURE = "Use a PNG, JPEG, HEIC, WebP, GIF, BMP or TIFF file."
_NOT_A_PICTURE = f"Not a picture, or not in a known format. {_USE_A_PICTURE}"
_DAMAGED = "The file is cut short or damaged. Save or copy it again."
_TOO_LARGE = f"The picture is too large: the limit is {MAX_PIXELS // 10**6} megapixels. Shrink it."
_pillow_settings_lock = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """An upright, opaque picture, reduced to about `WORKING_PIXELS` if it had more."""

    pixels: NDArray[np.uint8]  # [height, width, 1 or 3]
    scale: float = 1.0  # The original's size over the size of `pixels`.


def list_pictures(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Replaces each folder by the pictures anywhere under it, with 2.png before 10.png.

    Files, and folders without pictures, stay as given: `read_picture` says what is wrong with them.
    """
    listed: list[Path] = []
    for path in map(Path, paths):
        listed += sorted(_pictures_under(path), key=_natural_order) or [path]
    return listed


def read_picture(path: str | os.PathLike[str]) -> Picture:
    """Decodes a file. A `LenetError` names the cause, but not the path, if that is impossible."""
    if os.path.isdir(path):
        raise LenetError(f"This folder holds no pictures. {_USE_A_PICTURE}")
    try:
        with open(path, "rb") as file, _pillow_settings():
            return _decode(file)
    except FileNotFoundError as error:
        raise LenetError("No such file or folder. Check the name.") from error
    except OSError as error:
        raise LenetError(f"The file cannot be read: {error.strerror or error}.") from error


def _pictures_under(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in names:
            if not name.startswith(".") and Path(name).suffix.lower() in EXTENSIONS:
                yield Path(parent, name)


def _natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    # Splitting on a group puts the numbers at the odd places.
    names = (re.split(r"(\d+)", name.casefold()) for name in path.parts)
    return [[int(run) if i % 2 else run for i, run in enumerate(name)] for name in names], path


@contextmanager
def _pillow_settings() -> Iterator[None]:
    """Lends Pillow our pixel limit, as its own refuses phone photos, and hides its warnings."""
    with _pillow_settings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        callers_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = callers_limit


def _decode(file: BinaryIO) -> Picture:
    start = file.read(16)
    if not start:
        raise LenetError("The file is empty (0 bytes). Save or copy the picture again.")
    try:
        return _working_copy(file)
    except LenetError:
        raise
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise LenetError(_TOO_LARGE) from error
    except MemoryError as error:
        raise LenetError("There is not enough memory to decode the picture. Shrink it.") from error
    except UnidentifiedImageError as error:
        raise LenetError(_DAMAGED if SIGNATURE.match(start) else _NOT_A_PICTURE) from error
    except Exception as error:  # The decoders share no exception for bad data.
        raise LenetError(_DAMAGED) from error


def _working_copy(file: BinaryIO) -> Picture:
    stored = open_picture(file)
    if stored.width * stored.height > MAX_PIXELS:
        raise LenetError(_TOO_LARGE)
    original_side = max(stored.size)
    if (factor := _reduction(stored)) > 1:
        # A JPEG decodes faster at a half, a quarter or an eighth of its size.
        stored.draft(None, (max(stored.width // factor, 1), max(stored.height // factor, 1)))
    # The pixels come before the orientation, so that a fault in them is never blamed on metadata.
    image = load_eight_bits(stored, file)
    image = to_grey_or_rgb(image, _reduction(image))
    if (turn := upright_turn(stored)) is not None:
        image = image.transpose(turn)
    return Picture(np.atleast_3d(np.asarray(image)), original_side / max(image.size))


def _reduction(image: Image.Image) -> int:
    return math.ceil(math.sqrt(image.width * image.height / WORKING_PIXELS))
