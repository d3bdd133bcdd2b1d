"""Trains the finder on made-up scenes."""

import argparse
import os
from pathlib import Path

import numpy as np

from pretraining.scenes import Scene
from pretraining.workshop import made_from_scenes
from pretraining.writing import Random
from tf_lenet.pictures.finder import WEIGHTS_FILE

SEED = 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=200_000)
    parser.add_argument("--steps", type=int, default=36_000)
    parser.add_argument("--dtype", default="bfloat16", help="float32 is for a CPU that lacks it")
    parser.add_argument("--output", type=Path, default=WEIGHTS_FILE)
    flags = parser.parse_args()

    scenes = Scene(*made_from_scenes(flags.scenes, SEED, _as_they_are))
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    from pretraining.finder_steps import train_finder  # noqa: PLC0415

    weights = train_finder(scenes, flags.steps, flags.dtype, np.random.default_rng(SEED))
    halves = {name: array.astype(np.float16) for name, array in weights.items()}
    np.savez_compressed(flags.output, allow_pickle=False, **halves)


def _as_they_are(scenes: Scene, _: Random) -> Scene:
    return scenes


if __name__ == "__main__":
    main()
