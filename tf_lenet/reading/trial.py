"""Whether a model reads digits, where nothing but trying it on some can tell."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from tf_lenet.datasets import evidence
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.data import DataInfo, DigitStyle, preparation_for
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError
from tf_lenet.importers.mnist_trial import READS_MNIST, accuracy_on_mnist
from tf_lenet.options import option
from tf_lenet.pictures.digit_images import digit_images


def with_preparation(data: DataInfo, engine: Callable[[], Engine]) -> DataInfo:
    """For a run of format 1 or 2, which took all data for symbols unless it knew its name."""
    digits = evidence.named_digits(data.class_names, np.arange(data.classes))
    if data.kind != "symbols" or digits is None or data.image_shape[2] not in (1, 3):
        return replace(data, preparation=preparation_for(data.kind))
    mnist = load_dataset("mnist")
    images, labels = mnist.train_images[:500], mnist.train_labels[:500]
    inks, labels = (
        images[np.isin(labels, digits), ..., 0] / np.float32(255),
        labels[np.isin(labels, digits)],
    )

    def recall(style: DigitStyle) -> float:
        answers = engine().logits(digit_images(inks, data.image_shape, style)).argmax(axis=1)
        return evidence.mean_recall(digits[answers], labels)

    # Such a record does not say how its digits looked, so the usual ways are tried.
    papers = (0, 255) if data.background is None else (round(255 * data.background),)
    styles = [
        DigitStyle(paper, 255 * (paper < 128), span) for paper in papers for span in (20 / 28, 1)
    ]
    scores = {style: recall(style) for style in styles}
    best = max(styles, key=lambda style: scores[style])
    if evidence.is_enough(scores[best], data.classes):
        return replace(data, preparation="digits", digit_style=best)
    return replace(data, preparation="whole")


def check_reads_mnist(engine: Engine) -> None:
    """For a model only assumed to be of MNIST: its answers to pictures could be wrong unnoticed."""
    if (accuracy := accuracy_on_mnist(engine)) < READS_MNIST:
        raise LenetError(
            f"This model gets only {accuracy:.0%} of MNIST's validation set right. Say how its"
            f" pixels were scaled with {option('pixels')}, or what it was"
            f" trained on with {option('dataset', 'NAME')} or {option('dataset', 'none')}."
        )
