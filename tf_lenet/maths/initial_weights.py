"""The weights that a run starts from."""

import numpy as np

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Weight
from tf_lenet.descriptions.recipe import Initialisation, checked_seed


def initial_weights(architecture: Architecture, start: Initialisation, seed: int) -> Arrays:
    """Draws every weight in NumPy, so that both engines start from the same values."""
    random = np.random.default_rng(checked_seed(seed))

    def draw(weight: Weight) -> Array:
        distribution, size = start.distribution(weight)
        if distribution == "constant":
            return np.full(weight.shape, size)
        if distribution == "uniform":
            return random.uniform(-size, size, weight.shape)
        values = random.standard_normal(weight.shape)
        # As tf.truncated_normal does, draw again each value beyond two standard deviations.
        while distribution == "truncated_normal" and (far := np.abs(values) > 2).any():
            values[far] = random.standard_normal(far.sum())
        return values * size

    return {weight.name: draw(weight).astype(np.float32) for weight in architecture.weights}
