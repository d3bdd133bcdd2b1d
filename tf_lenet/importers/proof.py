"""Runs a checkpoint's own graph beside the rebuilt network, and refuses if they differ."""

import math

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.errors import LenetError
from tf_lenet.importers.graphs.running import OriginalNetwork
from tf_lenet.v1.engine import V1Engine

TOLERANCE = 2e-5  # Relative to each input's largest logit, or to 1 if that is smaller.


def prove(
    original: OriginalNetwork, architecture: Architecture, weights: Arrays, images: Array | None
) -> float:
    """Returns the largest difference, over random inputs and over `images` if there are any."""
    shape = architecture.input_shape
    if math.prod(shape) != math.prod(original.input_shape):
        raise LenetError(f"its graph takes {original.input_shape}, but the recipe takes {shape}")
    random = np.random.default_rng(0)
    # Small, signed and large inputs, so that a clipped or leaky activation shows as well.
    groups = [random.uniform(low, high, (4, *shape)) for low, high in [(0, 1), (-2, 2), (0, 16)]]
    inputs = np.concatenate(groups if images is None else [*groups, images]).astype(np.float32)
    inputs = random.permutation(np.abs(inputs).round() if original.takes_whole_numbers else inputs)

    output = original.chain[-1].output
    theirs = original.run(inputs, [output])[output][: len(inputs)]
    ours = V1Engine(architecture, weights, "cpu").logits(inputs[: len(theirs)])
    difference = math.inf
    if theirs.shape == ours.shape:
        sizes = np.maximum(np.abs(theirs).max(axis=1, keepdims=True), 1)
        difference = float((np.abs(theirs - ours) / sizes).max())
    if not difference <= TOLERANCE:
        raise LenetError(
            f"the rebuilt network differs from its own graph, by {difference:.2g} of the logits"
        )
    return difference
