import gc
import json
import logging
import os
import shutil
import signal
from typing import NamedTuple

import pytest

import tf_lenet

# As the command line does, for speed.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.freeze()
tf_lenet.configure()  # Before anything imports TensorFlow.

import tensorflow as tf  # noqa: E402
from helpers import TINY, few_digits, write_idx_folder  # noqa: E402

from tf_lenet.cli.main import run  # noqa: E402

# Once TensorFlow has started, a command on the CPU cannot hide the cards from the tests after it.
tf.config.list_logical_devices()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_as_in_a_terminal():
    """A script's background job ignores SIGINT, and so would each process that a test starts.

    A child inherits "ignore" but no handler, so with one here it starts with the default.
    """
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys, caplog):
    """Runs a command line in this process, which spares importing TensorFlow each time."""
    caplog.set_level(logging.INFO, "tf_lenet")

    def call(*arguments, status=0):
        capsys.readouterr()
        caplog.clear()
        got = run(list(map(str, arguments)))
        out, err = capsys.readouterr()
        outcome = Outcome(got, out, "".join(f"{line}\n" for line in caplog.messages) + err)
        assert got == status, outcome
        return outcome

    return call


@pytest.fixture
def refusal(cli, tmp_path):
    """The message of a command line that must fail."""

    def call(*arguments):
        *_, message = cli(*arguments, status=1).err.splitlines()
        assert message.startswith("Error: ")
        # The folder is named after the test, so a path could supply the very words looked for.
        return message.replace(tmp_path.name, "folder")

    return call


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    return write_idx_folder(tmp_path_factory.mktemp("data") / "few", few_digits())


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, small_data):
    """Arguments of `tf_lenet.train` for a very short run."""
    recipe = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    recipe.write_text(TINY)
    return {"recipe": recipe, "data_dir": small_data}


@pytest.fixture(scope="session")
def tiny_flags(tiny):
    return [f"--{key}={value}" for key, value in tiny.items()]


@pytest.fixture(scope="session")
def _tiny_runs(tmp_path_factory, tiny):
    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    for seed, folder in enumerate(folders, 1):
        tf_lenet.train(**tiny, seed=seed, checkpoint_dir=folder, report=None)
    return folders


@pytest.fixture
def run_folder(_tiny_runs, tmp_path):
    """checkpoints/, holding a finished run of seed 1."""
    return shutil.copytree(_tiny_runs[0], tmp_path / "checkpoints")


@pytest.fixture
def other_run(_tiny_runs):
    """The same with seed 2. Not to be changed."""
    return _tiny_runs[1]
