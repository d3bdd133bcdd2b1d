"""What `pretrained` is taught besides MNIST: marks just as the finder cuts them out of scenes."""

import numpy as np
from scipy import ndimage

from pretraining.scenes import BRIGHTEST, Scene
from pretraining.writing import Random
from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import MNIST_SHAPE, DigitStyle
from tf_lenet.pictures.digit_images import digit_images
from tf_lenet.pictures.finder import CLASSES, OTHER
from tf_lenet.pictures.levels import Level
from tf_lenet.pictures.marks import find_marks

NEAR = 3  # Pixels, between a mark that was found and the one that was written.
LEGIBLE = 0.05  # A digit that the finder gives less chance than this is spoiled by its paper.
RUBBISH = 0.015  # The chance that a digit also gives a part of itself, or a pair with the next.


def cut_out(scenes: Scene, random: Random) -> tuple[Array, Array]:
    """Images in MNIST's style, and their labels.

    What is no digit gets a label at random. On average that teaches a flat answer for it.
    """
    inks, labels = [], []
    for image, written in zip(scenes.image, scenes.marks, strict=True):
        levels = image * np.float32(BRIGHTEST / 255)
        previous = None
        for mark in find_marks(Level(1, False, levels, levels)):
            distances = np.hypot(written[:, 0] + 0.5 - mark.y, written[:, 1] + 0.5 - mark.x)
            name = int(written[distances.argmin(), 2])
            if distances.min() > NEAR or mark.height < 7 or name < 0:
                continue
            if name < 10 and mark.chances[name] > LEGIBLE:
                inks.append(_as_scanned(mark.ink, random) if random.random() < 0.25 else mark.ink)
                labels.append(name)
                if previous is not None and random.random() < RUBBISH:
                    inks.append(_part_or_pair(previous, mark.ink, random))
                    labels.append(-1)
                previous = mark.ink
            elif CLASSES[name] == OTHER and random.random() < 0.15:
                inks.append(mark.ink)
                labels.append(-1)
    images = [digit_images(ink[None], MNIST_SHAPE, DigitStyle())[0] for ink in inks]
    return np.array(images), np.where(
        np.array(labels) < 0, random.integers(0, 10, len(labels)), labels
    )


def _as_scanned(ink: Array, random: Random) -> Array:
    """Soft and uneven, as in a data set's small pictures, which do not pass through the finder."""
    pressure = ndimage.gaussian_filter(random.normal(size=np.add(ink.shape, 4)), 2.5)
    uneven = np.pad(ink, 2) * np.exp(pressure * random.uniform(0, 0.3) / pressure.std())
    soft = ndimage.gaussian_filter(uneven, random.uniform(0.3, 1)) ** random.uniform(0.8, 1.8)
    return (soft / np.quantile(soft[soft > 0.15 * soft.max()], 0.9)).clip(0, 1).astype(np.float32)


def _part_or_pair(first: Array, second: Array, random: Random) -> Array:
    if random.random() < 0.3:
        part = second[len(second) // 2 :] if random.random() < 0.5 else second[: len(second) // 3]
        if part.max() > 0.5 and part.shape[1] > len(part):  # An upright piece would be a 1.
            return part
    height = max(len(first), len(second))
    return np.hstack([np.pad(ink, [(height - len(ink), 0), (0, 0)]) for ink in (first, second)])
