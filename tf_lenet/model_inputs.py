"""Checks the arrays that a caller gives to a model, and brings them to one form."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from tf_lenet.arrays import Array, Arrays
from tf_lenet.datasets.classes import matched_classes
from tf_lenet.datasets.examples import as_array, plain_labels, stretched, white_of
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.layers import show_shape
from tf_lenet.errors import LenetError
from tf_lenet.pictures.files import Picture, picture_of
from tf_lenet.pictures.measures import to_image

PictureSource = str | os.PathLike[str] | Image.Image | ArrayLike

ROUNDING = 1e-5  # Resizing can leave a float this far outside 0..1.


def checked_images(images: ArrayLike, data: DataInfo, raw: bool) -> Array:
    """As [N, height, width, channels]: floats in 0..1 if they were floats, and else uint8.

    With `raw` the numbers are not pixels to us, and are passed on as floats, unscaled.
    """
    array, shape = _numbers(images, "images"), data.image_shape
    forms = [shape, (math.prod(shape),), *([shape[:2]] if shape[2] == 1 else [])]
    if array.shape not in forms and array.shape[1:] not in forms:
        raise LenetError(
            f"The model takes images of {show_shape(shape)}, or flat ones of {math.prod(shape)}"
            f" values, one or many; this array has the shape {array.shape}."
        )
    array = array.reshape(-1, *shape)
    if raw:
        if not np.isfinite(array).all():
            raise LenetError("These images hold NaN or infinity.")
        return array.astype(np.float32)
    if array.dtype == bool:
        return array * np.uint8(255)
    floats = array.dtype.kind == "f"
    low, high = (array.min(), array.max()) if array.size else (0, 0)
    if not (low >= -ROUNDING and high <= (1 if floats else 255) + ROUNDING):
        raise LenetError(
            f"These pixels run from {low:g} to {high:g}. Give floats in 0..1 (divide by 255),"
            " or uint8."
        )
    if high == 1 and not floats:
        raise LenetError(
            "These pixels are the whole numbers 0 and 1, which in 0..255 are both black. If 1 is"
            " white, give images.astype(bool). If they really are that dark, give images / 255."
        )
    if not floats and 1 < high <= data.white < 255:
        raise LenetError(
            f"The model's data was stored as 0..{data.white}, and so it seems are these pixels."
            f" Give images / {data.white}."
        )
    return array if floats else array.astype(np.uint8, copy=False)


def checked_labels(labels: ArrayLike, count: int, data: DataInfo) -> Array:
    """As class numbers [count], from those, from names or from one-hot rows."""
    given = np.atleast_1d(as_array(labels, "`labels` has rows of several lengths."))
    if given.shape != (count, data.classes):
        given = given.ravel()
    plain = plain_labels(given, "`labels`")
    if len(plain) == count > 0:
        names, places = np.unique(plain, return_inverse=True)
        are_numbers = plain.dtype.kind == "i" and 0 <= names[0] <= names[-1] < data.classes
        # Numbers are places among the classes, unless they can only be the classes' names.
        are_names = set(map(str, names)) <= set(data.class_names) and given.ndim == 1
        if are_numbers and not (are_names and "0" not in data.class_names):
            return plain
        if are_names or plain.dtype.kind == "U":
            return matched_classes(tuple(map(str, names)), places, data)[places]
    raise LenetError(f"Give each of the images one label, from 0 to {data.classes - 1}.")


def checked_picture(source: PictureSource) -> Path | Picture:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser()
    if isinstance(source, Image.Image):
        return picture_of(source)
    pixels = _numbers(source, "picture")
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4 or not pixels.size:
        raise LenetError(
            "A picture's pixels must be [height, width] or [height, width, 1 to 4 channels];"
            f" these have the shape {pixels.shape}."
        )
    white, _ = white_of([pixels], "The picture")
    return picture_of(to_image(np.atleast_3d(stretched(pixels, white))))


def checked_weights(weights: Mapping[str, ArrayLike], architecture: Architecture) -> Arrays:
    """Copies, as float32."""
    shapes = {weight.name: weight.shape for weight in architecture.weights}
    if odd := weights.keys() ^ shapes.keys():
        raise LenetError(f"The model's weights must be {', '.join(shapes)}; see {odd.pop()}.")
    copies = {name: _numbers(weights[name], name).astype(np.float32) for name in shapes}
    for name, array in copies.items():
        if array.shape != shapes[name]:
            raise LenetError(f"The weight {name} has the shape {array.shape}, not {shapes[name]}.")
        if not np.isfinite(array).all():
            raise LenetError(f"The weight {name} holds NaN or infinity.")
    return copies


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:  # As for a list of images of several sizes.
        raise LenetError(f"The parts of {name} differ in size, so they make no array.") from None
    if array.dtype.kind not in "biuf":
        held = f"an array of {array.dtype}" if array.ndim else type(values).__name__
        raise LenetError(f"{name} must be an array of numbers, not {held}.")
    return array
