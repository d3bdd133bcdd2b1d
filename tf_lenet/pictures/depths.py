"""Brings pictures of any bit depth to 8 bits, keeping their contrast and their transparency."""

import re
import sys
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps
from PIL.ExifTags import Base as Tag

from tf_lenet.errors import LenetError
from tf_lenet.pictures.decoders import TiffPage, open_picture

DEEP_GREY_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
# Pillow's names for how 16-bit colour is stored. They end in Big, Little or Native byte order.
DEEP_COLOUR_LAYOUTS = re.compile(r"(LA|RGB|RGBA|RGBX);16[BLN]")
USUAL_WHITES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))


def load_eight_bits(image: ImageFile.ImageFile, file: BinaryIO) -> Image.Image:
    """Decodes the pixels of `image`, which `open_picture` has just made from `file`."""
    layout = _layout(image)
    if image.mode in DEEP_GREY_MODES:
        return _from_deep_grey(image)
    if DEEP_COLOUR_LAYOUTS.fullmatch(layout):
        return _scaled(_sixteen_bit_samples(image, file), image.info.get("transparency"))
    image.load()
    if _is_unscaled_mask(image):
        raise LenetError(
            "The picture's only levels are 0 and 1, out of 255, so it shows as black."
            " Multiply it by 255 before saving it."
        )
    return image


def _layout(image: ImageFile.ImageFile) -> str:
    """How a PNG or TIFF stores its pixels. Pillow calls this the raw mode."""
    if image.format not in ("PNG", "TIFF"):
        return ""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _is_unscaled_mask(image: Image.Image) -> bool:
    if image.mode not in ("L", "LA", "RGB", "RGBA") or "transparency" in image.info:
        return False
    counts = np.reshape(image.histogram(), (-1, 256))  # How often each band has each level.
    if image.mode.endswith("A") and not counts[-1, :255].any():
        counts = counts[:-1]  # An alpha band that is opaque everywhere shows nothing.
    return np.flatnonzero(counts.any(axis=0)).tolist() == [0, 1]


def _from_deep_grey(image: ImageFile.ImageFile) -> Image.Image:
    if not isinstance(image, TiffPage):
        return _scaled(np.atleast_3d(np.asarray(image)), image.info.get("transparency"))
    layout = _layout(image)
    if image.use_load_libtiff:
        # Decompressed numbers are in Native byte order, which Pillow forgets for signed ones.
        layout = layout.replace("B", "N")
    samples = np.atleast_3d(_decoded_as(image, layout))
    if image.mode == "I" and image.tag_v2.get(Tag.SampleFormat, (1,))[0] == 1:
        samples = samples.view(np.uint32)  # The file says unsigned, which Pillow has no mode for.
    grey = _scaled(samples, None)
    return ImageOps.invert(grey) if image.white_is_zero else grey


def _sixteen_bit_samples(image: ImageFile.ImageFile, file: BinaryIO) -> NDArray[np.uint16]:
    """Pillow keeps only the high byte of 16-bit colour, so it is led to hand over both."""
    layout = _layout(image)
    if layout == "LA;16B":  # These four bytes fit in one 8-bit RGBA pixel.
        return _decoded_as(image, "RGBA").view(">u2")
    samples = np.array(image, np.uint16)
    samples <<= 8
    # Read again in the opposite byte order, the low byte passes for the high one.
    is_little = layout.endswith("L") or (layout.endswith("N") and sys.byteorder == "little")
    samples |= _decoded_as(open_picture(file), layout[:-1] + ("B" if is_little else "L"))
    return samples


def _decoded_as(image: ImageFile.ImageFile, layout: str) -> NDArray[Any]:
    image.tile = [
        tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
        for tile in image.tile
    ]
    return np.asarray(image)


def _scaled(samples: NDArray[Any], transparent: int | tuple[int, ...] | None) -> Image.Image:
    """Scales [height, width, bands] to 0..255, where Pillow would clip."""
    alpha = None
    if samples.shape[2] in (2, 4):
        samples, alpha = samples[..., :-1], (samples[..., -1] >> 8).astype(np.uint8)
    elif transparent is not None:
        alpha = (samples != transparent).any(axis=2) * np.uint8(255)
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, posinf=0, neginf=0)

    if alpha is not None and alpha.min() < 255:
        black, white = 0.0, 2.0**16 - 1  # With no paper, the brightest level may be dark ink.
    else:
        black, white = _black_and_white(float(samples.min()), float(samples.max()))
    pixels = np.empty(samples.shape, np.uint8)
    for y, row in enumerate(samples):  # A large scan would take gigabytes as floats all at once.
        pixels[y] = np.rint((row.astype(float) - black) * (255 / (white - black)))

    image = Image.fromarray(pixels[..., 0] if samples.shape[2] == 1 else pixels)
    if alpha is not None:
        image.putalpha(Image.fromarray(alpha))
    return image


def _black_and_white(darkest: float, brightest: float) -> tuple[float, float]:
    """Infers the range, as deep files do not state it: cameras put 10 to 14 bits into 16."""
    if darkest < 0:  # Data in -1..1, or standardised data, has no fixed black.
        return darkest, max(brightest, 0)
    for white in USUAL_WHITES:
        # A white far above the brightest level would leave the picture too dark to read.
        if white / 2 < brightest <= white:
            return 0, white
    return 0, max(brightest, 1)
