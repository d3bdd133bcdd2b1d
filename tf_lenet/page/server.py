"""Serves the page until Ctrl-C."""

import logging
import signal
import socket
import sys
from collections.abc import Callable

from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from tf_lenet.page.guards import LOOPBACK, MAX_UPLOAD_BYTES
from tf_lenet.page.routes import make_app
from tf_lenet.page.session import Session
from tf_lenet.training.signals import STOP_SIGNALS, noting

THREADS = 8  # Most of them wait for a lock, or for TensorFlow.
HANG_UP = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []  # The terminal was closed.


def make_server(session: Session, listener: socket.socket) -> BaseWSGIServer | MultiSocketServer:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    return create_server(
        make_app(session),
        sockets=[listener],
        threads=THREADS,
        max_request_body_size=MAX_UPLOAD_BYTES + 1,
    )


def serve(session: Session, listener: socket.socket, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is given the page's address."""
    server = make_server(session, listener)
    for number in HANG_UP:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda *_: sys.exit())
    try:
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        server.run()  # It returns at Ctrl-C.
    finally:
        with noting([*STOP_SIGNALS, *HANG_UP]):
            server.close()
            session.close()
