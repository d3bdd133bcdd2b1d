"""Decides what people's own data is: its kind, its input size, and how pictures are to match it."""

import contextlib
import math
import re
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array
from tf_lenet.datasets import evidence
from tf_lenet.datasets.decoding import prepare_all
from tf_lenet.datasets.examples import Part
from tf_lenet.datasets.splitting import stratified_sample
from tf_lenet.descriptions.data import MNIST_SHAPE, DataInfo, Kind, with_kind
from tf_lenet.descriptions.layers import Shape, show_shape
from tf_lenet.errors import LenetError
from tf_lenet.options import option
from tf_lenet.pictures.files import read_picture
from tf_lenet.pictures.whole import fit_whole

SAMPLE = 100  # Pictures that are looked at.
SMALL = 64  # Pictures of one size, with sides up to this, are trained on as they are.
USUAL_SIDE = 32  # The 1998 paper's. Others are brought to this area, in their own proportions.
MAX_SIDE = 512
COLOURFUL = 24  # Levels between a pixel's channels. JPEG leaves less than this in a grey picture.


@dataclass(frozen=True)
class Wishes:
    """What the user, or the model that is to be trained on, asks of the data."""

    kind: Kind | None = None
    size: tuple[int, int] | None = None  # Height and width.
    model: DataInfo | None = None  # The images must suit a model of this data.

    @classmethod
    def checked(cls, kind: Any, size: int | str | tuple[int, ...] | None) -> "Wishes":
        if kind not in (None, *get_args(Kind)):
            raise LenetError(f"{option('kind')} must be {', '.join(get_args(Kind))}; not {kind}.")
        if size is None:
            return cls(kind)
        text = "x".join(map(str, size)) if isinstance(size, tuple) else str(size)
        match = re.fullmatch(r"([0-9]+)(?:[x,]([0-9]+))?", text.lower())
        sides = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 4 <= min(sides) <= max(sides) <= MAX_SIDE:
            raise LenetError(
                f"{option('image_size')} must be like 32, or 32x48 for height and width, with sides"
                f" of 4 to {MAX_SIDE}; not {size}."
            )
        return cls(kind, sides)


def decide_kind(part: Part, class_names: tuple[str, ...], wishes: Wishes) -> tuple[Kind, str]:
    """With a sentence that says why. Names are not enough: Fashion-MNIST's are 0 to 9 too."""
    if wishes.kind:
        return wishes.kind, f"Kind: {wishes.kind}, as given."
    other = f"{option('kind', 'digits')} overrules this;"
    other += f" {option('kind', 'objects')} allows mirroring."
    if not part.is_of_files and part.images.shape[3] not in (1, 3):
        return "symbols", f"Kind: symbols, as the images have {part.images.shape[3]} channels."
    if evidence.named_digits(class_names, part.labels) is None:
        return "symbols", f"Kind: symbols, as the classes are not named 0 to 9. {other}"
    sample = _sample(part, SAMPLE)
    if part.is_of_files:
        as_mnist = DataInfo(name="", image_shape=MNIST_SHAPE, class_names=(), preparation="digits")
        images = prepare_all(sample.images, as_mnist).images
    else:
        images = evidence.in_mnist_style(sample.images)
    digits = evidence.named_digits(class_names, sample.labels)
    assert digits is not None
    likeness = evidence.likeness_to_digits(images, digits)
    found = f"{likeness:.0%} of a sample look like the digits that they are labelled as"
    if evidence.is_enough(likeness, len(np.unique(digits))):
        return "digits", f"Kind: digits, as {found}. {option('kind')} overrules this."
    return "symbols", f"Kind: symbols, as only {found}. {other}"


def with_images_described(
    info: DataInfo, part: Part, wishes: Wishes
) -> tuple[DataInfo, str | None]:
    """Fills in all that pictures/preparing.py needs. Says so if the images go through it."""
    info = with_kind(info, info.kind)
    model = wishes.model
    if model and model.preparation == info.preparation and _knows_its_look(model):
        info = like_model(info, part.images, model)
    elif part.is_of_files:
        info = _for_files(info, part, model.image_shape if model else None, wishes.size)
    else:
        shape = part.images.shape[1:]
        wanted = model.image_shape if model else (*(wishes.size or shape[:2]), shape[2])
        style = evidence.digit_style_of(part.images) if info.kind == "digits" else info.digit_style
        background = evidence.background_of(part.images)
        info = replace(
            info,
            image_shape=wanted,
            prepared=wanted != shape,
            digit_style=style,
            background=background,
        )
    info = replace(info, fill=info.background)
    if not info.prepared:
        return info, None
    how = "cut out and centred as a digit" if info.kind == "digits" else "fitted whole"
    choice = "" if model else f" {option('image_size')} sets the size."
    return info, f"Each picture is {how}, in {show_shape(info.image_shape)}.{choice}"


def like_model(info: DataInfo, images: Array, model: DataInfo) -> DataInfo:
    """`images` are paths or pixels. Pixels that are like the model's data stay as they are."""
    prepared = images.shape[1:] != model.image_shape
    if not prepared and model.preparation == "digits":
        ours, theirs = evidence.digit_style_of(images), model.digit_style
        prepared = abs(ours.paper - theirs.paper) > 32 or abs(ours.span - theirs.span) > 0.12
    elif not prepared and model.background is not None:
        own = evidence.background_of(images)
        prepared = own is not None and abs(own - model.background) > 0.25
    keys = "image_shape", "preparation", "digit_style", "background"
    return replace(info, prepared=prepared, **{key: getattr(model, key) for key in keys})


def _knows_its_look(model: DataInfo) -> bool:
    return model.preparation == "digits" or bool(model.fingerprint)


def _for_files(
    info: DataInfo, part: Part, shape: Shape | None, size: tuple[int, int] | None
) -> DataInfo:
    if info.kind == "digits":
        shape = shape or (*(size or MNIST_SHAPE[:2]), 1)
        return replace(info, image_shape=shape, prepared=True, background=0.0)
    sizes, small = [], []
    for path in _sample(part, SAMPLE).images:
        with contextlib.suppress(LenetError):  # It is named when all are read.
            pixels = read_picture(path).pixels
            sizes.append(pixels.shape[:2])
            # Stretched, as padding would hide the corners.
            rows, columns = (np.linspace(0, side - 1, USUAL_SIDE).astype(int) for side in sizes[-1])
            small.append(np.broadcast_to(pixels[rows][:, columns], (USUAL_SIDE, USUAL_SIDE, 3)))
    if not small:
        raise LenetError(
            f"None of a sample of the pictures in {info.folder} can be read, such as {path}."
        )
    sample = np.array(small)
    channels = 3 if (np.ptp(sample, axis=3) > COLOURFUL).mean(axis=(1, 2)).max() > 0.01 else 1
    shape = shape or (*(size or _size_for(np.array(sizes))), channels)
    background = evidence.background_of(fit_whole(sample, (USUAL_SIDE, USUAL_SIDE, shape[2]), None))
    return replace(info, image_shape=shape, prepared=True, background=background)


def _size_for(sizes: Array) -> tuple[int, int]:
    if (sizes == sizes[0]).all() and USUAL_SIDE / 2 <= sizes.min() <= sizes.max() <= SMALL:
        return int(sizes[0, 0]), int(sizes[0, 1])
    tall = math.sqrt(np.clip(np.median(sizes[:, 0] / sizes[:, 1]), 1 / 4, 4))
    return 4 * round(USUAL_SIDE * tall / 4), 4 * round(USUAL_SIDE / tall / 4)  # For two poolings.


def _sample(part: Part, count: int) -> Part:
    return part.taking(stratified_sample(part.labels, count, spare=0))
