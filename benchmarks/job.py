"""One measurement, as the runner hands it to a contestant's process and gets it back."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Job:
    """Trains the blog's network, or with `score` set, scores that many images with it."""

    recipe: str = "blog"  # Or "fast", or for PyTorch alone "one_cycle".
    steps: int = 1000
    batch_size: int = 60
    width: int = 1  # Multiplies the filters and the hidden units.
    score: int = 0
    seed: int = 1
    threads: int = 0  # For PyTorch.
    engine: str = "v1"  # For tf-lenet.
    device: str = "cpu"  # Or "gpu".
    data: str = ""  # MNIST as an .npz file.

    def images_to_score(self) -> np.ndarray:
        return np.resize(np.load(self.data)["test_images"], (self.score, 28, 28, 1))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def serve(train: Callable[[Job], dict[str, float]], scorer: Callable[[Job], Callable]) -> None:
    """A contestant's main. Training is timed cold; scoring after a warm-up on 1,000 images."""
    job = Job(**json.loads(sys.argv[1]))
    if job.score:
        score, images = scorer(job), job.images_to_score()
        score(images[:1000])
        result = {"seconds": timed(lambda: score(images))}
    else:
        result = train(job)
    print(json.dumps(result))
