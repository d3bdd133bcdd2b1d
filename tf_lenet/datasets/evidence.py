"""What a sample of a data set shows of it: its background, and whether it holds digits."""

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import MNIST_SHAPE, DigitStyle, digit_named
from tf_lenet.pictures.digit_images import digit_images
from tf_lenet.pictures.finder import chances_of
from tf_lenet.pictures.measures import border, ink_boxes, to_grey
from tf_lenet.pictures.plain import plain_ink

# Of the examples of each class, the share that look like the digit that they are named for. Other
# hands and typefaces get over 0.9, and Fashion-MNIST gets under 0.1.
ENOUGH, ENOUGH_OF_TWO = 0.4, 0.6


def spread_sample(images: Array, count: int) -> Array:
    """From all over, since the file may be sorted."""
    return images[:: max(len(images) // count, 1)]


def background_of(images: Array) -> float | None:
    """The level of the images' corners, if nearly all of them agree on it."""
    corners = spread_sample(images, 1000)[:, [0, 0, -1, -1], [0, -1, 0, -1]] / 255
    level = float(np.median(corners))
    return level if np.mean(np.abs(corners - level) < 0.1) > 0.9 else None


def digit_style_of(images: Array) -> DigitStyle:
    """Anything close to MNIST's is taken to be that."""
    greys = to_grey(spread_sample(images, 200))
    paper = int(np.median(border(greys)))
    lightest, darkest = np.median(greys.max(axis=(1, 2))), np.median(greys.min(axis=(1, 2)))
    ink = int(lightest if lightest - paper > paper - darkest else darkest)
    boxes = ink_boxes(plain_ink(greys))
    span = float(np.median(((boxes[:, 2:] - boxes[:, :2]) / greys.shape[1:]).max(axis=1)))
    usual = DigitStyle()
    if paper < 8 and ink > 230 and abs(span - usual.span) < 0.05:
        return usual
    return DigitStyle(paper, ink, round(span, 3))


def named_digits(class_names: tuple[str, ...], labels: Array) -> Array | None:
    """The digit that each label's name states, if all state one, and no two the same."""
    digits = {label: digit_named(class_names[label]) for label in np.unique(labels).tolist()}
    if None in digits.values() or len(set(digits.values())) < len(digits):
        return None
    return np.array([digits[label] for label in labels.tolist()])


def in_mnist_style(images: Array) -> Array:
    """A data set's images, each taken for one digit on plain paper. A blank one stays blank."""
    inks, styled = plain_ink(to_grey(images)), np.zeros((len(images), *MNIST_SHAPE), np.uint8)
    if (inked := inks.any(axis=(1, 2))).any():
        styled[inked] = digit_images(inks[inked], MNIST_SHAPE, DigitStyle())
    return styled


def likeness_to_digits(images: Array, digits: Array) -> float:
    """The mean share, over the classes, of `images` that the finder takes for their digit."""
    return mean_recall(chances_of(images).argmax(axis=1), digits)


def mean_recall(answers: Array, truths: Array) -> float:
    return float(np.mean([np.mean(answers[truths == each] == each) for each in np.unique(truths)]))


def is_enough(recall: float, classes: int) -> bool:
    """With two classes, one answer for everything would get half."""
    return recall >= (ENOUGH if classes > 2 else ENOUGH_OF_TWO)
