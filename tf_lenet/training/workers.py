"""Where a sweep's runs are trained: in processes here, or on a Dask cluster. No disk is shared."""

import collections
import contextlib
import importlib.util
import os
import pickle
import socket
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any

from tf_lenet.datasets.dataset import Dataset
from tf_lenet.devices.choosing import (
    HIDDEN,
    Problems,
    importing_for,
    show_only,
    try_cards,
    usable_cards,
)
from tf_lenet.devices.trial import trial_of
from tf_lenet.disk.writing import Files
from tf_lenet.errors import LenetError
from tf_lenet.lazy import distributed
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.options import how_to_install, spelled_for_shell
from tf_lenet.runtime import configure, cores, start_tensorflow
from tf_lenet.training.processes import SeparateProcesses
from tf_lenet.training.runs import NewRun

# One process leaves a card idle while its host prepares work, but each takes a gigabyte of it.
PROCESSES_PER_CARD = 2
CARD_VARIABLE = "TF_LENET_CARD"  # In a worker: the number of its card, or nothing for the CPU.


def train_run(run: NewRun, data: Dataset, device: str, in_shell: bool) -> Files:
    """One whole run on one core, in a worker. Its files go back as bytes."""
    card = os.environ.get(CARD_VARIABLE)
    # The card has been tried already. Without one, the driver is not even started.
    with contextlib.nullcontext() if card else importing_for("cpu"):
        configure(threads=1)
    show_only(int(card) if card else None)
    with spelled_for_shell(in_shell):
        place = start_tensorflow(
            device if card or device == "gpu" else "cpu", configure_first=False
        )
        from tf_lenet.training.supervise import supervise  # noqa: PLC0415

        return supervise(run, data, place, keeps_files=True).files()


@contextlib.contextmanager
def local(data: Dataset, runs: int, device: str) -> Iterator[tuple[Executor, Dataset]]:
    """A process per core, but no more than the cards can take and no fewer than there are cards."""
    count = min(cores(), runs)
    with SeparateProcesses([{CARD_VARIABLE: ""}] * count) as processes:
        # Finding the cards needs TensorFlow. If there are none, the workers have loaded it by then.
        trial = processes.submit(_try_cards, device)
        for _ in range(count - 1):
            processes.submit(_try_cards, "cpu")
        if not (cards := usable_cards(trial.result(), device)):
            yield processes, data
            return
    seats = _seats(cards)[: min(runs, max(count, len(cards)))]
    with SeparateProcesses([{CARD_VARIABLE: str(card)} for card in seats]) as processes:
        yield processes, data


@contextlib.contextmanager
def cluster(address: str, data: Dataset, device: str) -> Iterator[tuple[Executor, Any]]:
    """The executor, and a stand-in for `data`, which is sent only once."""
    if not importlib.util.find_spec("distributed"):
        raise LenetError(f"A scheduler needs Dask, so {how_to_install('cluster')}.")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LenetError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise LenetError(f"The scheduler at {address} has no workers.") from None
        # Workers with a card get all the runs, unless they are lost.
        with_card = _share_out_cards(client, device)
        # As a task, which the scheduler can run again; scattered data would die with its workers.
        with warnings.catch_warnings(action="ignore"):  # Dask advises against large tasks.
            shared_data = client.submit(pickle.loads, pickle.dumps(data), pure=False)
        preference = {"workers": with_card, "allow_other_workers": True} if with_card else {}
        yield client.get_executor(pure=False, **preference), shared_data


def _share_out_cards(client: Any, device: str) -> list[str]:
    """Tells each worker which card of its machine to use. Returns those that got one."""
    machines = collections.defaultdict(list)
    for worker, host in sorted(client.run(socket.gethostname).items()):
        machines[host].append(worker)
    trials = [
        client.submit(_try_cards, device, workers=w[:1], pure=False) for w in machines.values()
    ]
    problems = client.gather(trials)
    # Asking for a GPU is an error only if no machine has one.
    demand = "auto" if any(None in found for found in problems) else device
    with_card: dict[str, int] = {}
    for workers, found in zip(machines.values(), problems, strict=True):
        with_card |= zip(workers, _seats(usable_cards(found, demand)), strict=False)
        for worker in workers:
            client.run(_set_card, with_card.get(worker), workers=[worker])
    return list(with_card)


def _seats(cards: list[int]) -> list[int]:
    """A card for each process that may run: all get a first one before any gets a second."""
    return cards * PROCESSES_PER_CARD


def _set_card(card: int | None) -> None:
    os.environ[CARD_VARIABLE] = "" if card is None else str(card)


def _try_cards(device: str) -> Problems:
    trial_of.cache_clear()  # A cluster's worker lives long, and a full card may be free by now.
    with importing_for(device):
        configure(threads=1)
    hidden = tf.config.list_physical_devices("GPU") and not tf.config.get_visible_devices("GPU")
    return [HIDDEN] if hidden and device != "cpu" else try_cards(device)
