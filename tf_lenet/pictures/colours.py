"""Brings every way of storing a pixel to opaque 8-bit grey or RGB, without losing the ink."""

import numpy as np
from PIL import Image

DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "I;16N", "F")
GREY_MODES = ("1", "L", "LA")

# What is opaque is a sheet with writing on it, not bare ink, if it fills this much of its box...
SHEET_FILL = 0.75
# ...and its grey levels span this much.
SHEET_CONTRAST = 64


def to_grey_or_rgb(image: Image.Image, reduction: int) -> Image.Image:
    """Returns the image in mode L or RGB, `reduction` times smaller along each side."""
    if image.mode in DEEP_MODES:
        return _to_eight_bits(image.convert("F").reduce(reduction))
    mode = "L" if image.mode in GREY_MODES else "RGB"
    if image.has_transparency_data:
        return _on_backdrop(_reduced(image, "RGBA", reduction)).convert(mode)
    return _reduced(image, mode, reduction)


def _reduced(image: Image.Image, mode: str, reduction: int) -> Image.Image:
    # Converting to the same mode would copy a large picture for nothing.
    return (image if image.mode == mode else image.convert(mode)).reduce(reduction)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scales, where Pillow would clip. Such files do not say what white is, so it is inferred."""
    levels = np.nan_to_num(np.asarray(image), posinf=0).clip(min=0)
    brightest = float(levels.max())
    white = next(
        (top for top in (1, 2**8 - 1, 2**12 - 1, 2**16 - 1) if brightest <= top), brightest
    )
    return Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))


def _on_backdrop(image: Image.Image) -> Image.Image:
    """Lays dark ink on white, light ink on black, and a sheet on more of its own colour."""
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() == 255:
        return image
    opaque = alpha >= alpha.max() / 2
    greys = np.asarray(image.convert("L"))[opaque]
    box_area = opaque.any(axis=0).sum() * opaque.any(axis=1).sum()
    if greys.size >= SHEET_FILL * box_area and np.ptp(greys) >= SHEET_CONTRAST:
        level = int(np.median(greys))
    else:
        level = 255 if greys.mean() < 128 else 0
    return Image.alpha_composite(Image.new("RGBA", image.size, (level, level, level)), image)
