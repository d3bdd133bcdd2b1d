"""Fits a whole picture to the input of a model of things other than digits."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tf_lenet.pictures.files import Picture
from tf_lenet.pictures.measures import Levels, border, to_grey

PURE = 4  # Grey levels from black or white within which a pixel counts as pure.


def fit_whole(
    picture: Picture, shape: tuple[int, int, int], background: float | None
) -> NDArray[np.uint8]:
    """Returns the picture as `shape` (height, width, 1 or 3), padded to keep its proportions.

    `background` is the level, in 0..1, of the training data's plain backdrop; the picture is given
    the same polarity. With None, as for photographs, its tones are left alone.
    """
    height, width, channels = shape
    pixels = picture.pixels
    image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[:, :, 0])
    image = image.convert("RGB" if channels == 3 else "L")
    if background is None:
        padding = np.asarray(image).mean(axis=(0, 1))
    else:
        image = _with_backdrop(image, _backdrop(to_grey(pixels)), 255 * background)
        padding = np.array(255 * background)

    zoom = min(height / image.height, width / image.width)
    rows, columns = max(round(zoom * image.height), 1), max(round(zoom * image.width), 1)
    top, left = (height - rows) // 2, (width - columns) // 2
    fitted = np.full(shape, np.rint(padding), np.uint8)
    fitted[top : top + rows, left : left + columns] = np.atleast_3d(
        np.asarray(image.resize((columns, rows), Image.Resampling.LANCZOS))
    )
    return fitted


def _backdrop(grey: Levels) -> float:
    """The grey level behind the subject, which may itself cover most of the border."""
    edge = border(grey)
    black, white = np.mean(edge <= PURE), np.mean(edge >= 255 - PURE)
    if max(black, white) > 0.1:  # A drawn or cut-out backdrop is pure, and a subject seldom is.
        return 0 if black > white else 255
    return float(np.median(edge))


def _with_backdrop(image: Image.Image, backdrop: float, wanted: float) -> Image.Image:
    """Inverts the image if need be, then stretches its tones to bring grey paper to `wanted`."""
    subject_is_lighter = backdrop < 255 / 2
    if 0 < backdrop < 255:  # Paper in dim light is dark, but the ink on it is darker still.
        darkest, lightest = np.quantile(np.asarray(image.convert("L")), (0.005, 0.995))
        subject_is_lighter = lightest - backdrop > backdrop - darkest
    if subject_is_lighter != (wanted < 255 / 2):
        image, backdrop = ImageOps.invert(image), 255 - backdrop
    far_end = 255 if wanted < 255 / 2 else 0
    if backdrop == far_end:
        return image
    # A linear map that sends the backdrop to `wanted`, and leaves the far end where it is.
    gain = (far_end - wanted) / (far_end - backdrop)
    return image.point(lambda level: min(max(round(wanted + gain * (level - backdrop)), 0), 255))
