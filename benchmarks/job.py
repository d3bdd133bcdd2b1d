"""One measurement, as the runner hands it to a contestant's process and gets it back."""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

CHUNKS = {"cpu": (5, 10, 20, 40, 80, 125, 250), "gpu": (5000,)}


@dataclass(frozen=True)
class Job:
    """Trains a network, or with `score` set, scores that many images with it."""

    # Or "fast"; "improved", for its network with plain Adam; or for PyTorch alone "one_cycle".
    recipe: str = "blog"
    steps: int = 1000
    batch_size: int = 60
    width: int = 1  # Multiplies the filters and the hidden units.
    score: int = 0
    seed: int = 1
    threads: int = 0  # For PyTorch.
    engine: str = "v1"  # For tf-lenet.
    device: str = "cpu"  # Or "gpu".
    data: str = ""  # MNIST as an .npz file.
    model: str = ""  # To score with: a run folder, with its export beside it as MODEL.onnx.
    save_as: str = ""  # For PyTorch as a whole script.

    def images_to_score(self) -> np.ndarray:
        return np.resize(np.load(self.data)["test_images"], (self.score, 28, 28, 1))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def chunk_per_core(score: Callable[[np.ndarray], np.ndarray], job: Job) -> Callable:
    """For a peer on a CPU, this is quicker than sharing each chunk between the cores.

    The size of a chunk is the quickest of several.
    """
    pool, sample = ThreadPoolExecutor(job.threads), job.images_to_score()[:2000]

    def in_chunks(images: np.ndarray, size: int) -> np.ndarray:
        if len(images) <= size:
            return score(images)
        chunks = (images[start : start + size] for start in range(0, len(images), size))
        return np.concatenate(list(pool.map(score, chunks)))

    def seconds(size: int) -> float:
        return min(timed(lambda: in_chunks(sample, size)) for _ in range(3))

    return functools.partial(in_chunks, size=min(CHUNKS[job.device], key=seconds))


def serve(
    train: Callable[[Job], dict[str, float]] | None, scorer: Callable[[Job], Callable]
) -> None:
    """A contestant's main. Training is timed cold; scoring is the median of several, warm."""
    job = Job(**json.loads(sys.argv[1]))
    if job.score:
        score, images = scorer(job), job.images_to_score()
        score(images[:1000])
        repeats = 101 if job.score == 1 else 5
        result = {
            "seconds": statistics.median(timed(lambda: score(images)) for _ in range(repeats))
        }
    else:
        result = train(job)
    print(json.dumps(result))
