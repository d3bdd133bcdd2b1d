"""Finds picture files, and decodes each into upright 8-bit pixels or says why it cannot."""

import io
import math
import os
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from tf_lenet.errors import LenetError
from tf_lenet.pictures.colours import to_grey_or_rgb
from tf_lenet.pictures.decoders import open_picture, upright_turn
from tf_lenet.pictures.depths import load_eight_bits
from tf_lenet.pictures.simple_files import decode_simple

MAX_PIXELS = 300_000_000  # Phones reach 200 million.
MAX_FILE_BYTES = 2_000_000_000
READ_BYTES = 65_536
WORKING_PIXELS = 1_000_000  # Enough for a ballpoint's line in a photo of a whole page.

EXTENSIONS = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".tif"}
    | {".tiff", ".webp", ".avif", ".jp2", ".ico", ".tga", ".heic", ".heif", ".hif"}
)
# How PNG, GIF and AVIF files start: this tells a broken picture from another kind of file.
SIGNATURE = re.compile(rb"\x89PNG|GIF8|....ftyp(avi[fs]|mif1|msf1)", re.DOTALL)

_USE_A_PICTURE = "Use a PNG, JPEG, HEIC, WebP, AVIF, GIF, BMP or TIFF file."
_NOT_A_PICTURE = f"Not a picture, or not in a known format. {_USE_A_PICTURE}"
_DAMAGED = "The file is cut short or damaged. Save or copy it again."
_TOO_LARGE = f"The picture is too large: the limit is {MAX_PIXELS // 10**6} megapixels. Shrink it."
_pillow_settings_lock = threading.Lock()


class Picture(NamedTuple):
    """An upright, opaque picture, reduced to about `WORKING_PIXELS` if it had more."""

    pixels: NDArray[np.uint8]  # [height, width, 1 or 3]
    scale: float = 1.0  # The original's size over the size of `pixels`.


def list_pictures(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Replaces each folder by the pictures anywhere under it, with 2.png before 10.png.

    Files, and folders without pictures, stay as given: `read_picture` says what is wrong with them.
    """
    listed: list[Path] = []
    for path in map(Path, paths):
        found = map(Path, pictures_under(path))
        listed += sorted(found, key=lambda file: list(map(natural_order, file.parts))) or [path]
    return listed


def pictures_under(folder: Path) -> Iterator[str]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        yield from (f"{parent}{os.sep}{name}" for name in names if is_picture_name(name))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def is_picture_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in EXTENSIONS and not name.startswith(".")


def natural_order(name: str) -> tuple[list[str | int], str]:
    # Splitting on a group puts the numbers at the odd places.
    runs = re.split(r"(\d+)", name.casefold())
    return [int(run) if place % 2 else run for place, run in enumerate(runs)], name


def read_picture(path: str | os.PathLike[str]) -> Picture:
    """Decodes a file. A `LenetError` names the cause, but not the path, if that is impossible."""
    return decode_picture(picture_bytes(path))


def picture_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        # A file object would double the time that a thumbnail takes here.
        file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            pieces = [os.read(file, READ_BYTES)]
            if len(pieces[0]) == READ_BYTES and os.fstat(file).st_size > MAX_FILE_BYTES:
                raise LenetError(
                    f"The file is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB."
                )
            while pieces[-1] and len(pieces) < MAX_FILE_BYTES / READ_BYTES:
                pieces.append(os.read(file, READ_BYTES))
            return b"".join(pieces)
        finally:
            os.close(file)
    except FileNotFoundError as error:
        raise LenetError("No such file or folder. Check the name.") from error
    except OSError as error:
        if os.path.isdir(path):
            raise LenetError(f"This folder holds no pictures. {_USE_A_PICTURE}") from None
        raise LenetError(f"The file cannot be read: {error.strerror or error}.") from error


def decode_picture(data: bytes) -> Picture:
    if image := decode_simple(data):
        if image.mode == "RGBA":
            image = to_grey_or_rgb(image, 1)
        pixels = image.tobytes()
        if pixels.lstrip(b"\0\1"):  # The long way has a word to say of only 0 and 1.
            return Picture(np.ndarray((*image.size[::-1], len(image.mode)), np.uint8, pixels))
    with _pillow_settings():
        return _decode(io.BytesIO(data))


def picture_of(image: Image.Image) -> Picture:
    """One that a caller has opened or drawn. It takes the same way as a file, by becoming one."""
    if not image.width * image.height:
        raise LenetError("The picture has no pixels.")
    try:
        upright = (
            image.transpose(turn) if (turn := upright_turn(image)) is not None else image.copy()
        )
        if upright.mode in ("P", "PA", "HSV", "La", "RGBa") or "transparency" in upright.info:
            upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
        upright.info.clear()
        upright.save(file := io.BytesIO(), "TIFF")
    except (OSError, ValueError) as error:
        raise LenetError(f"The picture cannot be read: {error}.") from error
    return decode_picture(file.getvalue())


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
