"""The entry point: picks the command, and turns a user's mistake into a line on stderr."""

import gc
import importlib
import logging
import os
import signal
import sys
from typing import NoReturn

from tf_lenet import __version__
from tf_lenet.cli import flags
from tf_lenet.errors import LenetError
from tf_lenet.options import spelled_for_shell


def main() -> NoReturn:
    # NumPy's products here are small. Its threads gain little, and stall when the cores are busy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in sys.stdout, sys.stderr:
        # A file's name may hold bytes that the terminal's encoding lacks.
        stream.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    log = logging.getLogger("tf_lenet")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger("absl").setLevel(logging.ERROR)  # TensorFlow Datasets chatters through it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that every job tidies up.
    gc.freeze()  # So `configure` freezes TensorFlow's objects too. One visit to them takes 0.3 s.
    status = run(sys.argv[1:])
    gc.freeze()  # Or Python would search all the rest for garbage as it exits.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Runs a command line, and returns its exit status."""
    name, *rest = arguments or ["--help"]
    try:
        if name == "--version":
            print(f"tf-lenet {__version__}")
        elif name in ("help", "--help", "-h"):
            print(flags.usage(rest[0] if rest and rest[0] in flags.COMMANDS else None))
        elif name not in flags.COMMANDS:
            hint = flags.suggestion(name, list(flags.COMMANDS))
            raise LenetError(f"There is no command {name}. {hint}")
        elif {"--help", "-h"} & set(rest):
            print(flags.usage(name))
        else:
            values, operands = flags.parse(name, rest)
            command = importlib.import_module(f"tf_lenet.cli.commands.{name}")
            with spelled_for_shell():
                return int(command.run(values, *operands) or 0)
    except BrokenPipeError:  # As in `tf-lenet ... | head`. Python would flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (LenetError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
