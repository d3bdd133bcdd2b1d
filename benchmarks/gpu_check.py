"""./run.sh gpu-check: the GPU's tests, and then the benchmark beside PyTorch on that GPU."""

import subprocess
import sys
import venv
from pathlib import Path

from absl import app, flags

ROOT = Path(__file__).parents[1]
# PyTorch and TensorFlow each pin their own CUDA libraries, so they cannot share an environment.
TORCH_VENV = ROOT / ".venv-torch"
PARTS = ["blog", "fast", "batch_1024", "score_100000"]

TORCH_PYTHON = flags.DEFINE_string(
    "torch_python", None, "A Python with torch (default: a new one)."
)


def install_torch() -> str:
    python = TORCH_VENV / "bin" / "python"
    if not python.exists():
        print(f"Installing PyTorch in {TORCH_VENV}, once.", flush=True)
        venv.create(TORCH_VENV, with_pip=True)
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "torch==2.13.0", "numpy"]):
        sys.exit("Error: PyTorch could not be installed. Give one with --torch_python.")
    return str(python)


def main(_: list[str]) -> int:
    # Without a card the tests would skip, which must not look like a pass.
    evaluate = ["-m", "tf_lenet", "evaluate", "--checkpoint=pretrained", "--device=gpu"]
    if subprocess.call([sys.executable, *evaluate], stdout=subprocess.DEVNULL):
        return 1
    if failed := subprocess.call([sys.executable, "-m", "pytest", "tests/test_gpu.py"], cwd=ROOT):
        return failed
    python = TORCH_PYTHON.value or install_torch()
    if subprocess.call([python, "-c", "import torch; exit(not torch.cuda.is_available())"]):
        sys.exit(f"Error: The tests passed, but the PyTorch of {python} sees no GPU to race on.")
    options = ["--device=gpu", "--rounds=3", f"--torch_python={python}"]
    options += [f"--only={part}" for part in PARTS]
    return subprocess.call([sys.executable, "-m", "benchmarks", *options], cwd=ROOT)


if __name__ == "__main__":
    app.run(main)
