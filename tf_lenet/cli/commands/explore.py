"""`tf-lenet explore`."""

import os
import shlex
import threading
import webbrowser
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
        model = load_model(flags)
        check_takes_pictures(model.data)
        model.check_can_read()
        from tf_lenet.page.server import serve  # noqa: PLC0415
        from tf_lenet.page.session import Session  # noqa: PLC0415

        session = Session(
            model,
            name=flags.checkpoint,
            output=Path(flags.output).expanduser(),
            data_flags=flags_for_data(model.data, flags.dataset, flags.data_dir),
            program=shlex.quote(os.environ.get("TF_LENET_PROGRAM", "tf-lenet")),
        )

        def announce(address: str) -> None:
            print(f"Ctrl-C ends it, and saves its runs. The page is at {address}")
            if flags.browser:  # Opening may wait for the browser, which waits for the page.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        serve(session, listener, announce)


def _last_run() -> str | None:
    try:
        locate(DEFAULT_CHECKPOINT)
    except LenetError:
        return None
    return DEFAULT_CHECKPOINT
