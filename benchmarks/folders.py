"""python -m benchmarks.folders: 50,000 small pictures, loaded by us and delivered by Keras.

Each measurement is a new process, timed after its imports, with the files in the system's cache.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, flags
from PIL import Image

from tf_lenet.datasets.sources import load_dataset
from tf_lenet.lazy import keras
from tf_lenet.text_tables import table

COUNT = flags.DEFINE_integer("count", 50_000, "Pictures in each folder.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "Measurements of each contestant.")
CASES = {  # The suffix, and the side and colour that Keras is asked for.
    "digits": ("png", 28, "grayscale"),
    "colour": ("jpg", 32, "rgb"),
}


def write(case: str, folder: Path) -> None:
    data, random = load_dataset("mnist"), np.random.default_rng(0)
    for index in range(COUNT.value):
        pixels, label = data.train_images[index % 60_000, ..., 0], data.train_labels[index % 60_000]
        if case == "colour":
            noise = random.integers(0, 60, (32, 32, 3)) + random.integers(0, 100, 3)
            pixels = (noise + np.pad(pixels, 2)[..., None] // 3).astype(np.uint8)
        class_folder = folder / (str(label) if case == "digits" else "abcdefghij"[label])
        class_folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(class_folder / f"{index}.{CASES[case][0]}")


def seconds_for(contestant: str, case: str, folder: str) -> float:
    deliver = keras.utils.image_dataset_from_directory if contestant == "keras" else None
    start = time.perf_counter()
    if deliver:
        _, side, colour = CASES[case]
        batches = deliver(
            folder, color_mode=colour, image_size=(side, side), batch_size=256, verbose=False
        )
        count = sum(len(labels) for _, labels in batches)
    else:
        data = load_dataset(folder)
        count = len(data.train_labels) + len(data.test_labels)
    assert count == COUNT.value
    return time.perf_counter() - start


def main(arguments: list[str]) -> None:
    if arguments[1:]:
        print(seconds_for(*arguments[1:]))
        return
    rows = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write(case, Path(folder))
            times: dict[str, list[float]] = {"ours": [], "keras": []}
            for _ in range(ROUNDS.value):
                for contestant, seconds in times.items():
                    command = [
                        sys.executable,
                        "-m",
                        __spec__.name,
                        contestant,
                        case,
                        folder,
                        f"--count={COUNT.value}",
                    ]
                    seconds.append(
                        float(subprocess.run(command, capture_output=True, check=True).stdout)
                    )
        ours, theirs = map(statistics.median, times.values())
        shown = [f"{statistics.median(s):.2f} ({min(s):.2f}-{max(s):.2f})" for s in times.values()]
        rows.append([case, *shown, f"{theirs / ours:.2f}"])
    print(table(["Seconds", "tf-lenet", "Keras", "Keras / ours"], rows))


if __name__ == "__main__":
    app.run(main)
