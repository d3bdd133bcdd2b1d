"""Finds out whether a card works, by giving it a small convolution.

That TensorFlow lists a card proves little: it may be too old, too new, full, or lack a library.
Such a card can abort the process that tries it, so the command line tries it in a process apart.
"""

import atexit
import functools
import os
import re
import subprocess
import sys

import numpy as np

from tf_lenet.devices.arithmetic import exact_arithmetic
from tf_lenet.lazy import tensorflow as tf

ROOM_BYTES = 256_000_000  # What a built-in recipe and its data need, beside CUDA's own memory.
TOLERANCE = 1e-4
# On a card that is newer than TensorFlow, the driver first compiles its kernels, which is slow.
TIMEOUT_SECONDS = 120
# A warning, an error or a fatal error in TensorFlow's log: `W0000 12:00:00 file.cc:1] Text`.
COMPLAINT = re.compile(r"^(?:[-\d]+ [:.\d]+: )?[WEF][ \d][^\]\n]*\] (.+)", re.MULTILINE)
# Hiding Keras halves the time that the import of TensorFlow takes.
SCRIPT = (
    f"import sys; sys.modules['keras'] = None; import {__name__} as t; t.main(int(sys.argv[1]))"
)


@functools.cache
def problem_here() -> str | None:
    """Why this process's first visible card cannot be used, or None if it can."""
    try:
        with exact_arithmetic():
            on_card, on_cpu = _compute("/GPU:0"), _compute("/CPU:0")
        with tf.device("/GPU:0"):
            tf.zeros(ROOM_BYTES // 4)
    except tf.errors.OpError as error:
        return in_one_line(error.message)
    except RuntimeError as error:
        return in_one_line(str(error))
    gap = np.abs(on_card - on_cpu).max() / np.abs(on_cpu).max()
    return None if gap <= TOLERANCE else f"its convolution differs from the CPU's by {gap:.0e}"


class Trial:
    """The same for any card, in a process of its own, which runs while the caller goes on."""

    def __init__(self, card: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", SCRIPT, str(card)],
            env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        atexit.register(self._process.kill)

    @functools.cached_property
    def problem(self) -> str | None:
        try:
            printed, log = self._process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return f"a small convolution did not finish in {TIMEOUT_SECONDS} seconds"
        if not (status := self._process.returncode):
            return None
        reason = printed.strip() or f"a small convolution ended its process ({status})"
        logged = list(dict.fromkeys(line.strip(" .") for line in COMPLAINT.findall(log)))[-3:]
        return "; ".join([reason, *(line for line in logged if reason not in line)])


trial_of = functools.cache(Trial)


def in_one_line(message: str) -> str:
    """TensorFlow's error, without its marks for where in the graph that arose."""
    message = re.sub(r"\{\{.*?\}\}|\[\[.*?\]\]|\[Op:.*|\d+ root error.*|\(\d+\)", "", message)
    return next((line.strip(" .") for line in message.splitlines() if line.strip()), "it failed")


def main(card: int) -> None:
    """In the process apart: prints the problem, if there is one, and exits with 1."""
    cards = tf.config.list_physical_devices("GPU")
    if card < len(cards):
        tf.config.set_visible_devices(cards[card], "GPU")
        tf.config.experimental.set_memory_growth(cards[card], True)
    if problem := problem_here() if card < len(cards) else "TensorFlow lists no card":
        print(problem)
        sys.exit(1)


def _compute(device: str) -> np.ndarray:
    """It needs cuDNN forward and back, cuBLAS, and kernels that are compiled on first use."""
    random = np.random.default_rng(0)
    arrays = [
        random.random(shape, np.float32) for shape in [(8, 14, 14, 6), (5, 5, 6, 16), (16, 10)]
    ]
    with tf.device(device), tf.GradientTape() as tape:
        images, kernel, matrix = map(tf.identity, arrays)
        tape.watch(kernel)
        maps = tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME"))
        outputs = tf.sqrt(tf.reshape(maps, [-1, 16]) @ matrix) ** 1.5
        return tape.gradient(outputs, kernel).numpy()
