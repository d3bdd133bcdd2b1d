"""Where a sweep's runs are trained: a process per core, or a Dask cluster. No disk is shared."""

import contextlib
import importlib.util
import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import loky

from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError
from tf_lenet.files.datasets import Dataset
from tf_lenet.files.writing import Files
from tf_lenet.runtime import choose_device, configure, cores


def train_run(recipe: Recipe, data: Dataset, engine: str, seed: int, device: str) -> Files:
    """One whole run on one core, in a worker. Its files go back as bytes."""
    configure(threads=1)
    place = choose_device(device)
    from tf_lenet.jobs.run_files import RunFiles
    from tf_lenet.jobs.training_loop import TrainingLoop, new_record

    loop = TrainingLoop(new_record(recipe, data, engine, seed, place, towers=1), data, place)
    while not loop.done:
        loop.advance()
    loop.finish()
    return RunFiles(loop).files()


class SeparateProcesses(ThreadPoolExecutor):
    """A pool in which a process that dies fails only its own task. In a plain one, all fail."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pools = [loky.ProcessPoolExecutor(1) for _ in range(count)]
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
                self._pools[index] = loky.ProcessPoolExecutor(1)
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
    """The executor, and a stand-in for `data`, which is sent to the workers only once."""
    if not importlib.util.find_spec("distributed"):
        raise LenetError("--scheduler needs Dask. Install the extra: pip install '.[cluster]'.")
    import distributed

    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LenetError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise LenetError(f"The scheduler at {address} has no workers.") from None
        yield client.get_executor(pure=False), client.scatter(data, broadcast=True, hash=False)
