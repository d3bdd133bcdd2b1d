"""Holding Ctrl-C back until a run is safe."""

import contextlib
import signal
import threading
from collections.abc import Iterable, Iterator

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


@contextlib.contextmanager
def noting(signals: Iterable[int]) -> Iterator[list[int]]:
    """Meanwhile these signals are only added to the list."""
    noted: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: noted.append(number))
        for number in (signals if in_main_thread else ())
        if signal.getsignal(number) != signal.SIG_IGN  # As Ctrl-C is, in a script's background job.
    }
    try:
        yield noted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
