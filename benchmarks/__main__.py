"""python -m benchmarks: us and the peers in alternation, each measurement in a new process."""

import dataclasses
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, flags

from benchmarks.job import Job
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.runtime import cores
from tf_lenet.text_tables import table

ROOT = Path(__file__).parents[1]
OURS, TWIN = "v1 engine", "Keras engine"
PEERS = PYTORCH, ONNX, KERAS = "PyTorch", "ONNX Runtime", "plain Keras"
TRAINERS, SCORERS = [OURS, TWIN, PYTORCH], [OURS, TWIN, PYTORCH, ONNX]
RACES = {
    "blog": (Job(), [*TRAINERS, KERAS]),
    "batch_16": (Job(batch_size=16, steps=2000), TRAINERS),
    "batch_256": (Job(batch_size=256, steps=300), TRAINERS),
    "batch_1024": (Job(batch_size=1024, steps=100), TRAINERS),
    "twice_as_wide": (Job(width=2, steps=500), TRAINERS),
    "fast": (Job("fast", steps=300, batch_size=200), TRAINERS),
    "improved": (Job("improved", steps=100, batch_size=256), TRAINERS),
    "score_1": (Job(score=1), SCORERS),
    "score_10000": (Job(score=10_000), [*SCORERS, KERAS]),
    "score_100000": (Job(score=100_000), SCORERS),
    "score_1_improved": (Job("improved", score=1), SCORERS),
    "score_10000_improved": (Job("improved", score=10_000), SCORERS),
}
PARTS = [*RACES, "process", "time_to_99"]
BUDGETS = [20_000, 30_000, 45_000, 60_000, 90_000, 120_000, 180_000, 240_000]  # Examples.
PEER_TUNING = {
    "TF_ENABLE_ONEDNN_OPTS": "1",
    # Otherwise glibc returns each step's memory to the system, which can cost PyTorch a third.
    "MALLOC_TRIM_THRESHOLD_": "1000000000",
    "MALLOC_MMAP_THRESHOLD_": "1000000000",
}

TORCH_PYTHON = flags.DEFINE_string("torch_python", sys.executable, "A Python with torch and numpy.")
ROUNDS = flags.DEFINE_integer("rounds", 5, "Measurements of each contestant.", lower_bound=1)
DEVICE = flags.DEFINE_enum("device", "cpu", ["cpu", "gpu"], "What every contestant computes on.")
WITHOUT = flags.DEFINE_multi_enum("without", [], [TWIN, *PEERS], "Contestants to leave out.")
ONLY = flags.DEFINE_multi_enum("only", PARTS, PARTS, "The parts to run.")


def run_process(
    command: list[str], folder: Path = ROOT, status: int = 0, peer: bool = False
) -> dict:
    """What the process printed as JSON, if anything, with its wall time and peak memory."""
    no_card = {"CUDA_VISIBLE_DEVICES": ""} if DEVICE.value == "cpu" else {}
    environment = os.environ | no_card | (PEER_TUNING if peer else {})
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=errors)
        _, outcome, usage = os.wait4(process.pid, 0)
        result = {"wall": time.perf_counter() - start, "megabytes": usage.ru_maxrss * 1024 / 1e6}
        out.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(outcome) != status:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        printed = out.read()
    return result | (json.loads(printed) if printed.startswith("{") else {})


def measure(contestant: str, job: Job) -> dict:
    module = {PYTORCH: "pytorch", ONNX: "onnx_runtime", KERAS: "plain_keras"}.get(
        contestant, "ours"
    )
    job = dataclasses.replace(job, device=DEVICE.value)
    if contestant == TWIN:
        job = dataclasses.replace(job, engine="keras")
    if job.score:
        job = dataclasses.replace(job, threads=cores(), model=exported(job.recipe, job.data))
    if contestant == PYTORCH and not job.threads:
        job = with_best_threads(job)
    python = TORCH_PYTHON.value if contestant == PYTORCH else sys.executable
    command = [python, "-m", f"benchmarks.{module}", json.dumps(dataclasses.asdict(job))]
    return run_process(command, peer=contestant in PEERS)


@functools.cache
def exported(recipe: str, data: str) -> str:
    """A briefly trained run beside the data, and its export."""
    run, command = str(Path(data).with_name(recipe)), [sys.executable, "-m", "tf_lenet"]
    run_process([*command, "train", f"--recipe={recipe}", "--steps=20", f"--checkpoint_dir={run}"])
    run_process([*command, "export", f"--checkpoint={run}", f"--output={run}.onnx"])
    return run


def with_best_threads(job: Job) -> Job:
    trial = dataclasses.replace(job, steps=min(40, 4000 // job.batch_size + 10), seed=1)
    return dataclasses.replace(job, threads=best_threads(trial))


@functools.cache
def best_threads(job: Job) -> int:
    counts = {count for count in (1, 2, 4, 8, 16) if count < cores()} | {cores()}
    return min(
        counts, key=lambda n: measure(PYTORCH, dataclasses.replace(job, threads=n))["seconds"]
    )


def summary(results: list[dict], key: str = "seconds") -> list[str]:
    seconds = [result[key] for result in results]
    return [
        f"{statistics.median(seconds):.3g}",
        f"{min(seconds):.3g}-{max(seconds):.3g}",
        f"{max(result['megabytes'] for result in results):.0f}",
    ]


def race(name: str, data: str) -> str:
    job, contestants = RACES[name]
    left_out = {*WITHOUT.value, *[ONNX] * (DEVICE.value == "gpu")}  # Ours is its CPU build.
    contestants = [who for who in contestants if who not in left_out]
    peers = [who for who in contestants if who in PEERS]
    results: dict[str, list[dict]] = {contestant: [] for contestant in contestants}
    for seed in range(1, ROUNDS.value + 1):
        for contestant in contestants:
            results[contestant].append(
                measure(contestant, dataclasses.replace(job, seed=seed, data=data))
            )
    medians = {who: statistics.median(r["seconds"] for r in runs) for who, runs in results.items()}
    rows = [
        [
            who,
            *summary(runs),
            *(f"{medians[peer] / medians[who]:.2f}" for peer in peers),
            " ".join(f"{run['accuracy']:.2%}" for run in runs if "accuracy" in run),
        ]
        for who, runs in results.items()
    ]
    return table(
        [
            name,
            "Median s",
            "Range",
            "Peak MB",
            *(f"x {peer}" for peer in peers),
            "Accuracy by seed",
        ],
        rows,
    )


def process(data: str) -> str:
    """From Enter to the prompt."""
    script, folder = str(ROOT / "run.sh"), Path(data).parent
    job = with_best_threads(Job(data=data, device=DEVICE.value, save_as=str(folder / "lenet.pt")))
    pytorch = [TORCH_PYTHON.value, "-m", "benchmarks.pytorch", json.dumps(dataclasses.asdict(job))]
    predict = [script, "predict", "--checkpoint=pretrained", str(ROOT / "examples" / "photo.jpg")]
    commands = {
        "a PyTorch script": lambda: run_process(pytorch, peer=True),
        "./run.sh train": lambda: run_process([script, "train", "--json"], folder),
        "import tensorflow": lambda: run_process([sys.executable, "-c", "import tensorflow"]),
        "./run.sh predict": lambda: run_process(predict),
        "./run.sh --help": lambda: run_process([script, "--help"]),
        "a mistyped flag": lambda: run_process([script, "train", "--stpes=1"], status=1),
    }
    results: dict[str, list[dict]] = {name: [] for name in commands}
    for _ in range(ROUNDS.value):
        for name, command in commands.items():
            results[name].append(command())
    rows = [[name, *summary(runs, "wall")] for name, runs in results.items()]
    rows.insert(2, ["its train_seconds", *summary(results["./run.sh train"], "train_seconds")])
    return table(["process", "Median s", "Range", "Peak MB"], rows)


def time_to_99(data: str) -> str:
    """The smallest budget whose runs, of seeds 1 to 3, average 99% on the test set."""
    entrants = {
        "v1 engine, fast": (OURS, "fast", 200),
        "PyTorch, fast": (PYTORCH, "fast", 200),
        "PyTorch, one-cycle Adam": (PYTORCH, "one_cycle", 128),
    }
    rows, waiting = [], dict(entrants)
    for examples in BUDGETS:
        for name, (who, recipe, batch) in list(waiting.items()):
            jobs = [
                Job(recipe, examples // batch, batch, seed=seed, data=data) for seed in (1, 2, 3)
            ]
            runs = [measure(who, job) for job in jobs]
            accuracies = [run["accuracy"] for run in runs]
            reached = statistics.mean(accuracies) >= 0.99
            if reached or examples == BUDGETS[-1]:
                shown = " ".join(f"{accuracy:.2%}" for accuracy in accuracies)
                rows.append(
                    [name, f"{examples:,}" if reached else "not reached", *summary(runs), shown]
                )
                del waiting[name]
    return table(
        ["time_to_99", "Examples", "Median s", "Range", "Peak MB", "Accuracy by seed"], rows
    )


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = str(Path(folder, "mnist.npz"))
        mnist = vars(load_dataset("mnist"))
        np.savez(
            data, **{key: value for key, value in mnist.items() if isinstance(value, np.ndarray)}
        )
        others = {"process": process, "time_to_99": time_to_99}
        for part in ONLY.value:
            print(race(part, data) if part in RACES else others[part](data), end="\n\n", flush=True)


if __name__ == "__main__":
    app.run(main)
