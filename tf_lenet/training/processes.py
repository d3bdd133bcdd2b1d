"""A pool of processes in which one that dies fails only its own task. In a plain pool, all fail."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import loky

from tf_lenet.errors import LenetError


class SeparateProcesses(ThreadPoolExecutor):
    """A thread for each process hands it tasks. Leaving the `with` block kills the processes."""

    def __init__(self, environments: Sequence[dict[str, str]]) -> None:
        """Each process gets one of `environments`, on top of this process's."""
        super().__init__(len(environments))
        self._environments = environments
        self._pools = list(map(_one_process, environments))
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(len(environments)):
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
                self._pools[index] = _one_process(self._environments[index])
            raise LenetError("its process died; perhaps it ran out of memory") from None
        finally:
            self._idle.put(index)

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools:
            pool.shutdown(kill_workers=True)


def _one_process(environment: dict[str, str]) -> loky.ProcessPoolExecutor:
    # An idle one ends by itself, even if its parent has been killed.
    return loky.ProcessPoolExecutor(1, timeout=30, env=environment)
