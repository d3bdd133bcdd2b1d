"""What several test files need."""

import functools
import gzip
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.engine.plan import Planner
from tf_lenet.engine_choice import make_engine
from tf_lenet.maths.initial_weights import initial_weights

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
REFERENCE = FIXTURES / "tf1_reference"
LEGACY = FIXTURES / "legacy_checkpoints"
PICTURES = FIXTURES / "pictures"
COMMAND = [sys.executable, "-m", "tf_lenet"]
ENGINES = ["v1", "keras"]

# A network that builds and trains in a moment.
TINY = """
batch_size = 20
steps = 12
layers = [
  { name = "conv", type = "conv", filters = 2, kernel = 5, stride = 3, activation = "relu" },
  { name = "flatten", type = "flatten" },
  { name = "dropout", type = "dropout", keep_prob = 0.75 },
  { name = "out", type = "dense" },
]
"""


@functools.cache
def mnist():
    return load_dataset("mnist")


def idx_bytes(array):
    header = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx_folder(folder, arrays, separator="-", zipped=False, prefix="", test="t10k"):
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{s}-{p}" for s in ("train", test) for p in ("images{}idx3", "labels{}idx1")]
    for name, array in zip(names, arrays, strict=True):
        data = idx_bytes(array[..., 0] if array.shape[3:] == (1,) else array)
        path = folder / f"{prefix}{name.format(separator)}-ubyte{'.gz' * zipped}"
        path.write_bytes(gzip.compress(data, 1) if zipped else data)
    return folder


def few_digits(train=400, test=100):
    data = mnist()
    return (
        data.train_images[:train],
        data.train_labels[:train],
        data.test_images[:test],
        data.test_labels[:test],
    )


def started(engine, recipe="blog", towers=2, weights=None, device="cpu", data=None, **changes):
    """An engine that is ready to train as `train` would with seed 1, and its planner."""
    data = data or mnist()
    recipe = change_recipe(load_recipe(recipe), changes)
    architecture = recipe.architecture(data.info.image_shape, data.info.classes)
    planner = Planner(recipe, architecture, data, seed=1)
    weights = weights or initial_weights(architecture, recipe.start, seed=1)
    made = make_engine(engine, architecture, weights, device)
    made.start_training(recipe, planner.images, planner.labels, towers)
    return made, planner


def relative_gap(ours, theirs):
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def same_arrays(ours, theirs):
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[k], theirs[k]) for k in ours)


def run_process(arguments, cwd=None, **environment):
    return subprocess.run(
        list(map(str, arguments)),
        cwd=cwd,
        env=os.environ | {key: str(value) for key, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=240,
    )


def contents(folder):
    """Every file under a folder, but for its lock."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def write_class_folders(folder, images, labels, invert=False):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        pixels = 255 - image if invert else image
        Image.fromarray(pixels.squeeze()).save(Path(folder, str(label), f"{index}.png"))
