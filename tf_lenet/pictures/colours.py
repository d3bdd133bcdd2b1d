"""Brings every kind of 8-bit pixel to opaque grey or RGB, without losing the ink."""

import numpy as np
from PIL import Image

GREY_MODES = ("1", "L", "LA")

# What is opaque is a sheet with writing on it, not bare ink, if it fills this much of its box...
SHEET_FILL = 0.75
# ...and its grey levels span this much.
SHEET_CONTRAST = 64


def to_grey_or_rgb(image: Image.Image, reduction: int) -> Image.Image:
    """Returns the image in mode L or RGB, `reduction` times smaller along each side."""
    if image.mode == "La":  # Pillow converts grey with premultiplied alpha to nothing else.
        image = image.convert("LA")
    mode = "L" if image.mode in GREY_MODES else "RGB"
    if image.has_transparency_data:
        return _on_backdrop(_reduced(image, "RGBA", reduction)).convert(mode)
    return _reduced(image, mode, reduction)


def _reduced(image: Image.Image, mode: str, reduction: int) -> Image.Image:
    # Converting to the same mode would copy a large picture for nothing.
    return (image if image.mode == mode else image.convert(mode)).reduce(reduction)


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
