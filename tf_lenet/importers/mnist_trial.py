"""Whether somebody else's model is of MNIST, which only trying it can tell."""

import numpy as np

from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.recipe import DEFAULT_VALIDATION
from tf_lenet.engine.interface import Engine

READS_MNIST = 0.8  # Any LeNet that was trained on it does better than this.


def accuracy_on_mnist(engine: Engine) -> float:
    mnist = load_dataset("mnist")
    answers = engine.finite_logits(mnist.train_images[:DEFAULT_VALIDATION]).argmax(axis=1)
    return float(np.mean(answers == mnist.train_labels[:DEFAULT_VALIDATION]))
