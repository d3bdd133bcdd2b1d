"""Chooses between the CPU and a GPU, and says why if a card cannot be used."""

import contextlib
import importlib.util
import logging
import os
import shutil
import sys
from collections.abc import Iterator

from tf_lenet.devices import Device
from tf_lenet.devices.environment import environment
from tf_lenet.devices.trial import problem_here, trial_of
from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.options import how_to_install, option

Problems = list[str | None]  # For each card, why it cannot be used, or None if it can.

HIDDEN = "the process has hidden its cards from TensorFlow, which only a restart of it undoes"

log = logging.getLogger(__name__)


def check_device(requested: str) -> None:
    if requested not in ("auto", "cpu", "gpu"):
        raise LenetError(f"The device must be auto, cpu or gpu, not {requested}.")


def choose_device(requested: str) -> Device:
    """In somebody else's process, whose visible cards are not ours to change."""
    if requested == "cpu":
        return "cpu"
    if tf.config.get_visible_devices("GPU"):
        problems = [problem_here()]
    elif tf.config.list_physical_devices("GPU"):
        problems = [HIDDEN] * (requested == "gpu")
    else:
        problems = try_cards(requested)
    return "gpu" if usable_cards(problems, requested) else "cpu"


@contextlib.contextmanager
def importing_for(requested: str) -> Iterator[None]:
    """In a process of our own, this stands round the import of TensorFlow and its list of cards."""
    first = "tensorflow" not in sys.modules
    if first and requested != "cpu" and _expects_card():
        trial_of(0)  # The two processes then load TensorFlow side by side.
    # Even listing the cards would start them. CUDA reads this variable once, so it is then put
    # back: a sweep's workers inherit it.
    no_cards = {"CUDA_VISIBLE_DEVICES": "-1"} if first and requested == "cpu" else {}
    with environment(no_cards):
        yield


def claim_device(requested: str) -> Device:
    """In a process of our own: takes the first card that works, and hides the others."""
    untouched = tf.config.get_visible_devices("GPU") == tf.config.list_physical_devices("GPU")
    if not (untouched and show_only(None)):  # The caller has chosen cards, or has opened them.
        return choose_device(requested)
    cards = usable_cards(try_cards(requested, until_one_works=True), requested)
    if cards and not show_only(cards[0]):
        return choose_device(requested)
    return "gpu" if cards else "cpu"


def show_only(card: int | None) -> bool:
    """TensorFlow opens every card that it can see. Returns False if it has opened them already."""
    cards = tf.config.list_physical_devices("GPU")
    try:
        tf.config.set_visible_devices([] if card is None else cards[card : card + 1], "GPU")
    except RuntimeError:
        return False
    return True


def try_cards(requested: str, until_one_works: bool = False) -> Problems:
    if requested == "cpu":
        return []
    cards = range(len(tf.config.list_physical_devices("GPU")))
    if not cards:
        return [_why_none_is_listed()] if requested == "gpu" or _expects_card() else []
    if not until_one_works:
        return [trial.problem for trial in [trial_of(card) for card in cards]]
    problems: Problems = []
    for card in cards:
        problems.append(trial_of(card).problem)
        if problems[-1] is None:
            break
    return problems


def usable_cards(problems: Problems, requested: str) -> list[int]:
    """Says what is wrong with the others. With none, that is an error if a GPU was asked for."""
    usable = [card for card, problem in enumerate(problems) if problem is None]
    several = len(problems) > 1
    why = "; ".join(f"card {n}: " * several + text for n, text in enumerate(problems) if text)
    if not usable and requested == "gpu":
        raise LenetError(
            f"No GPU can be used: {why}."
            f" Use {option('device', 'cpu')} or {option('device', 'auto')}."
        )
    if why:
        note = "Not every GPU can be used" if usable else "Using the CPU, since no GPU can be used"
        log.warning("%s: %s.", note, why)
    return usable


def _expects_card() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return bool(shutil.which("nvidia-smi")) and not hidden


def _why_none_is_listed() -> str:
    if not shutil.which("nvidia-smi"):
        return "there is no NVIDIA driver (nvidia-smi was not found)"
    if not _expects_card():
        return "CUDA_VISIBLE_DEVICES hides the cards"
    # TensorFlow gave its reason while it loaded, when we had silenced it. So it is asked again.
    reason = trial_of(0).problem or "TensorFlow lists no card"
    if not tf.test.is_built_with_cuda():
        return f"{reason}; this build of it has no CUDA support"
    if not importlib.util.find_spec("nvidia"):
        return f"{reason}; for the CUDA libraries, {how_to_install('gpu')}"
    return reason
