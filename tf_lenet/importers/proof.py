"""Runs somebody else's model beside the network rebuilt from it, and refuses if they differ."""

import math

import numpy as np

from tf_lenet.arrays import Array, softmax
from tf_lenet.errors import LenetError
from tf_lenet.importers.imported import Imported, Original
from tf_lenet.v1.engine import V1Engine

TOLERANCE = 2e-5  # Relative to each input's largest output, or to 1 if that is smaller.


def prove(imported: Imported, original: Original, images: Array | None, reach: float) -> float:
    """Returns the largest difference, over random inputs and over `images` if there are any.

    `reach` is the size of the inputs that the model is meant for, such as 1 or 255.
    """
    architecture, random = imported.architecture, np.random.default_rng(0)
    # Small, signed and large inputs, so that a clipped or leaky activation shows as well.
    ranges = [(0, 1), (-2, 2), (0, 16), (0, reach)]
    groups = [random.uniform(*limits, (4, *architecture.input_shape)) for limits in ranges]
    inputs = np.concatenate(groups if images is None else [*groups, images]).astype(np.float32)
    if imported.takes_whole_numbers:
        inputs = np.abs(inputs).round()

    theirs = original.run(inputs)
    *_, ours = V1Engine(architecture, imported.weights, "cpu").activations(inputs).values()
    ours = softmax(ours) if original.gives_probabilities else ours
    difference = math.inf
    if theirs.shape == ours.shape:
        sizes = np.maximum(np.abs(theirs).max(axis=1, keepdims=True), 1)
        difference = float((np.abs(theirs - ours) / sizes).max())
    if not difference <= TOLERANCE:
        raise LenetError(
            f"the rebuilt network differs from {original.description},"
            f" by {difference:.2g} of the outputs"
        )
    return difference
