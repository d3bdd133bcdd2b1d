"""`tf-lenet explore`."""

import contextlib
import logging
import os
import shlex
import threading
import webbrowser
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

from absl.flags import FlagValues

from tf_lenet.checkpoints.finding import DEFAULT_CHECKPOINT, locate
from tf_lenet.cli.flags import PAGE_PORT
from tf_lenet.cli.loading import load_model
from tf_lenet.errors import LenetError
from tf_lenet.page.guards import listen
from tf_lenet.pictures.preparing import check_takes_pictures
from tf_lenet.training.choices import flags_for_data


def run(flags: FlagValues) -> None:
    with listen(flags.port, PAGE_PORT) as listener:
        flags.checkpoint = flags.checkpoint or _last_run() or "pretrained"
        with _warnings() as notes:
            model = load_model(flags)
        check_takes_pictures(model.data)
        model.check_can_read()
        from tf_lenet.page.server import serve  # noqa: PLC0415
        from tf_lenet.page.session import Session  # noqa: PLC0415

        session = Session(
            model,
            name=str(Path(*Path(flags.checkpoint).parts[-2:])),
            output=Path(flags.output).expanduser(),
            data_flags=flags_for_data(model.data, flags.dataset, flags.data_dir),
            program=shlex.quote(os.environ.get("TF_LENET_PROGRAM", "tf-lenet")),
        )
        session.notes = notes

        def announce(address: str) -> None:
            print(f"Ctrl-C ends it, and saves its runs. The page is at {address}")
            if flags.browser:  # Opening may wait for the browser, which waits for the page.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        serve(session, listener, announce)


@contextlib.contextmanager
def _warnings() -> Iterator[list[str]]:
    """Those that are logged meanwhile. Somebody who is shown the page does not see the terminal."""
    log, kept, texts = logging.getLogger("tf_lenet"), BufferingHandler(100), list[str]()
    kept.setLevel(logging.WARNING)
    log.addHandler(kept)
    try:
        yield texts
    finally:
        log.removeHandler(kept)
    texts += [record.getMessage() for record in kept.buffer]


def _last_run() -> str | None:
    try:
        locate(DEFAULT_CHECKPOINT)
    except LenetError:
        return None
    return DEFAULT_CHECKPOINT
