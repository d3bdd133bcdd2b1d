"""The --pixels flag: how a foreign model's training script scaled its images."""

import math
from typing import NamedTuple

from tf_lenet.errors import LenetError
from tf_lenet.options import option

AS_STATED = "auto"  # As `pixels`: what the model states, or else 0..1.


class Scaling(NamedTuple):
    """The model takes scale * pixel + offset, for a pixel in 0..1."""

    text: str
    scale: float
    offset: float


def parse_pixels(text: str) -> Scaling:
    try:
        if ".." in text:
            low, high = map(float, text.split(".."))
            scale, offset = high - low, low
        else:
            mean, deviation = map(float, text.split(","))
            # Neither can exceed 1 for pixels in 0..1, so larger ones were measured on 0..255.
            if mean > 1 or deviation > 1:
                mean, deviation = mean / 255, deviation / 255
            scale, offset = 1 / deviation, -mean / deviation
    except (ValueError, ZeroDivisionError):
        scale = offset = math.nan
    if not (scale and math.isfinite(scale + offset)):
        raise LenetError(
            f"{option('pixels')} must be like 0..1, -1..1, 0..255 or MEAN,STD; not {text}."
        )
    return Scaling(text, scale, offset)


def scaling_of_bytes(scale: float, offset: float, sure: bool) -> Scaling | None:
    """For scale * byte + offset. Unless `sure` of the bytes, only a scale near 1/255 shows them."""
    if not scale or not (sure or abs(scale) < 0.02):
        return None
    return Scaling(
        f"{round(offset, 6) + 0:g}..{round(offset + 255 * scale, 6):g}", 255 * scale, offset
    )
