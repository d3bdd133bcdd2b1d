"""An engine is a network with its weights, on a device. It computes; it touches no files."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array, Arrays, as_floats, softmax
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.devices import Device
from tf_lenet.devices.arithmetic import exact_arithmetic
from tf_lenet.devices.trial import in_one_line
from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.maths.metrics import checked_finite
from tf_lenet.options import option
from tf_lenet.runtime import cores

# Activations in one chunk of images: on a CPU, few enough to stay in the cache.
CHUNK_ACTIVATIONS = {"cpu": 750_000, "gpu": 50_000_000}
# Each chunk reads all the weights, so a wide network's still has this many images, if they fit.
MIN_CHUNK, MAX_CHUNK_ACTIVATIONS = 16, 20_000_000


class Steps(NamedTuple):
    losses: Array  # [steps], each before its update.
    logits: Array  # [steps, batch, classes], with dropout on.
    gradients: Arrays  # Of the last step, if asked for.


def never_alone(images: Array) -> Array:
    """On a CPU without AVX-512, oneDNN convolves one image up to 300 times slower than two."""
    return np.concatenate([images, images]) if len(images) == 1 else images


class Engine(ABC):
    def __init__(self, architecture: Architecture, device: Device) -> None:
        self.architecture = architecture
        self.device = device

    @abstractmethod
    def get_state(self) -> Arrays:
        """The weights and, once training has started, the optimiser's slots and the step."""

    @abstractmethod
    def set_state(self, state: Arrays) -> None:
        """Sets those parts of the state that are given."""

    @abstractmethod
    def start_training(self, recipe: Recipe, images: Array, labels: Array, towers: int) -> None:
        """Takes the training file (uint8 images) onto the device, and makes a fresh optimiser."""

    @abstractmethod
    def run_steps(self, plan: Arrays, gradients: bool = False) -> Steps:
        """Runs the training steps of a plan from `Planner`."""

    def activations(self, images: Array) -> Arrays:
        """Each layer's output, by the layer's name, with dropout off."""
        outputs = self._activations(never_alone(as_floats(images)))
        return {name: output[: len(images)] for name, output in outputs.items()}

    @abstractmethod
    def _activations(self, images: Array) -> Arrays:
        """The same, for float images."""

    @property
    def chunk_size(self) -> int:
        values = self.architecture.activations
        least = min(MIN_CHUNK, MAX_CHUNK_ACTIVATIONS // values)
        return max(CHUNK_ACTIVATIONS[self.device] // values, least, 1)

    @contextlib.contextmanager
    def on_device(self) -> Iterator[None]:
        """Everything that builds or runs this engine's ops stands inside this."""
        if self.device == "cpu":
            yield
            return
        try:
            with exact_arithmetic():
                yield
        except tf.errors.OpError as error:
            full = isinstance(error, tf.errors.ResourceExhaustedError)
            raise LenetError(
                f"The GPU failed: {in_one_line(error.message)}."
                f" Try {'a smaller batch or network, or ' * full}{option('device', 'cpu')}."
            ) from error

    @abstractmethod
    def _scorer(self, count: int) -> Callable[[Array], Array]:
        """From a chunk of `count` float images to their logits. Threads may call it at once."""

    def finite_logits(self, images: Array) -> Array:
        return checked_finite(self.logits(images))

    def probabilities(self, images: Array) -> Array:
        return softmax(self.finite_logits(images))

    def logits(self, images: Array) -> Array:
        """Scores any number of images in chunks, so that working memory does not grow."""
        size = self.chunk_size
        with self.on_device():
            score = self._scorer(min(len(images), size))
        logits = np.empty((len(images), self.architecture.classes), np.float32)

        def score_chunk(start: int) -> None:
            chunk = as_floats(images[start : start + size])
            with self.on_device():
                logits[start : start + size] = score(never_alone(chunk))[: len(chunk)]

        if 0 < len(images) <= size:
            score_chunk(0)
        else:
            # On a GPU, one chunk is prepared while another is scored. More would fill the card.
            with ThreadPoolExecutor(cores() if self.device == "cpu" else 2) as pool:
                list(pool.map(score_chunk, range(0, len(images), size)))
        return logits
