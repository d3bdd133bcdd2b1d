"""Where a sweep's runs are trained: a process per core, or a Dask cluster. No disk is shared."""

import contextlib
import importlib.util
import pickle
import queue
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import loky

from tf_lenet.datasets.dataset import Dataset
from tf_lenet.disk.writing import Files
from tf_lenet.errors import LenetError
from tf_lenet.lazy import distributed
from tf_lenet.options import spelled_for_shell
from tf_lenet.runtime import configure, cores, start_tensorflow
from tf_lenet.training.runs import NewRun


def train_run(run: NewRun, data: Dataset, device: str, in_shell: bool) -> Files:
    """One whole run on one core, in a worker. Its files go back as bytes."""
    configure(threads=1)
    with spelled_for_shell(in_shell):
        place = start_tensorflow(device, configure_first=False)
        from tf_lenet.training.supervise import supervise  # noqa: PLC0415

        return supervise(run, data, place).files()


def _one_process() -> loky.ProcessPoolExecutor:
    # An idle one ends by itself, even if its parent has been killed.
    return loky.ProcessPoolExecutor(1, timeout=30)


class SeparateProcesses(ThreadPoolExecutor):
    """A pool in which a process that dies fails only its own task. In a plain one, all fail."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools = [_one_process() for _ in range(count)]
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(count):
            self._idle.put(index)
        self._stopped = False

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._run, function, *args, **kwargs)

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        index = self._idle.get()
        try:
            return self._pools[index].submit(function, *args, **kwargs).result()
        except loky.BrokenProcessPool:
            if not self._stopped:
                self._pools[index] = _one_process()
            raise LenetError("its process died; perhaps it ran out of memory") from None
        finally:
            self._idle.put(index)

    def stop(self) -> None:
        self._stopped = True
        self.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)


@contextlib.contextmanager
def local(data: Dataset, runs: int) -> Iterator[tuple[Executor, Dataset]]:
    executor = SeparateProcesses(min(cores(), runs))
    try:
        yield executor, data
    finally:
        executor.stop()


@contextlib.contextmanager
def cluster(address: str, data: Dataset) -> Iterator[tuple[Executor, Any]]:
    """The executor, and a stand-in for `data`, which is sent only once."""
    if not importlib.util.find_spec("distributed"):
        raise LenetError("--scheduler needs Dask. Install the extra: pip install '.[cluster]'.")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LenetError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise LenetError(f"The scheduler at {address} has no workers.") from None
        # As a task, which the scheduler can run again; scattered data would die with its workers.
        with warnings.catch_warnings(action="ignore"):  # Dask advises against large tasks.
            shared_data = client.submit(pickle.loads, pickle.dumps(data), pure=False)
        yield client.get_executor(pure=False), shared_data
