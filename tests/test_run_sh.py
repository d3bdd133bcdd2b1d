"""run.sh, with real virtual environments and a stand-in for pip, whose downloads take minutes."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, run_process

FAKE_PIP = """
import os, pathlib, sys
with open(os.environ["PIP_CALLS"], "a") as calls:
    print(sys.argv[-1].rpartition("/")[2], file=calls)
pathlib.Path(sys.prefix, "half" if "PIP_FAILS" in os.environ else "whole").touch()
if os.environ.get("PIP_FAILS") == "killed":
    os.kill(os.getppid(), 9)
sys.exit("PIP_FAILS" in os.environ)
"""


def python_that_claims(version, path):
    """It notes in `used` when it makes an environment, and leaves out pip, which is slow."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f'#!/bin/sh\n[ "$1" != -V ] || exec echo Python {version}\n'
        f'[ "$2" != venv ] || echo {version} >>used\nexec "{sys.executable}" "$@" --without-pip\n'
    )
    path.chmod(0o755)
    return path


@pytest.fixture
def clone(tmp_path, monkeypatch):
    clone = tmp_path / "a clone"
    clone.mkdir()
    for name in "run.sh", "setup.cfg", "pyproject.toml":
        shutil.copy(ROOT / name, clone)
    modules = tmp_path / "modules"
    modules.mkdir()
    (modules / "pip.py").write_text(FAKE_PIP)
    (modules / "tf_lenet.py").write_text("import os, sys; print(os.getcwd(), sys.argv[1:])")
    python = python_that_claims("3.11.9", tmp_path / "python")
    monkeypatch.setenv("PYTHON", str(python))
    monkeypatch.setenv("PYTHONPATH", str(modules))
    monkeypatch.setenv("PIP_CALLS", str(tmp_path / "calls"))
    return clone


def installs():
    return [line for line in Path("calls").read_text().splitlines() if "[gpu]" not in line]


def test_it_installs_once_and_again_only_when_something_changed(clone, tmp_path):
    for _ in range(2):
        done = run_process([clone / "run.sh", "train", "--x=a b"])
        assert done.stdout == f"{tmp_path} ['train', '--x=a b']\n"
    assert installs() == ["a clone"]

    run_process([clone / "run.sh", "export", "--format=onnx"])
    with (clone / "setup.cfg").open("a") as file:
        file.write("\n")
    run_process([clone / "run.sh", "train"])
    assert run_process([clone.rename(tmp_path / "moved") / "run.sh", "train"]).returncode == 0
    assert installs() == ["a clone", "a clone[export]", "a clone", "moved"]


@pytest.mark.parametrize("command", ["train", "test"])
def test_an_interrupted_install_is_done_afresh(clone, command):
    if command == "test":
        run_process([clone / "run.sh", "train"])
    assert run_process([clone / "run.sh", command], PIP_FAILS="killed").returncode
    assert run_process([clone / "run.sh", "train"]).returncode == 0
    assert ((clone / ".venv/half").exists(), (clone / ".venv/whole").exists()) == (False, True)


def test_an_extra_that_cannot_be_had_leaves_the_rest_working(clone):
    run_process([clone / "run.sh", "train"])
    failed = run_process([clone / "run.sh", "test"], PIP_FAILS="offline")
    assert (failed.returncode, "The install failed" in failed.stderr) == (1, True)
    assert run_process([clone / "run.sh", "export"], PIP_FAILS="offline").returncode == 0


@pytest.fixture
def with_card(clone, tmp_path, monkeypatch):
    """A clone that is installed, on a machine that has NVIDIA's driver and a card."""
    run_process([clone / "run.sh", "recipes"])
    Path("bin").mkdir()
    Path("bin/nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A card'\n")
    Path("bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return clone / "run.sh"


def cuda_installs():
    return Path("calls").read_text().count("[gpu]")


def test_only_a_command_that_may_use_the_card_waits_for_cuda(with_card):
    lines = [
        "--help",
        "train --help",
        "train --device=cpu",
        "plot --device CPU",
        "export",
        "recipes",
    ]
    with open(with_card.parent / ".venv/gpu.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # As while another terminal installs them.
        assert [run_process([with_card, *line.split()]).returncode for line in lines] == [0] * 6
    assert cuda_installs() == 0
    for _ in range(2):
        assert run_process([with_card, "train"]).returncode == 0
    assert cuda_installs() == 1


def test_a_failed_cuda_install_stops_nothing_and_is_tried_again_only_on_request(with_card):
    for _ in range(2):
        assert "['train']" in run_process([with_card, "train"], PIP_FAILS="offline").stdout
    assert cuda_installs() == 1
    run_process([with_card, "train", "--device=gpu"])
    assert cuda_installs() == 2


def test_an_interrupted_cuda_install_leaves_the_cpu_working_offline(with_card):
    assert run_process([with_card, "train"], PIP_FAILS="killed").returncode
    assert run_process([with_card, "train", "--device=cpu"], PIP_FAILS="offline").returncode == 0
    assert installs() == ["a clone"]


@pytest.mark.parametrize("version", ["3.9.18", "3.10.4", "3.14.0"])
def test_a_python_that_is_too_old_or_too_new_is_named(clone, tmp_path, version):
    python = python_that_claims(version, tmp_path / "python")
    done = run_process([clone / "run.sh", "train"])
    assert done.returncode == 1
    assert f"needs Python 3.11 to 3.13, but found: Python {version} ({python})." in done.stderr


def test_a_python_that_is_missing_is_named(clone):
    done = run_process([clone / "run.sh", "train"], PYTHON="./no python")
    assert done.returncode == 1
    assert "found: nothing that runs as ./no python." in done.stderr


def test_too_new_a_python3_is_passed_over(clone, tmp_path):
    python_that_claims("3.14.0", tmp_path / "bin" / "python3")
    python_that_claims("3.13.2", tmp_path / "bin" / "python3.13")
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    assert run_process([clone / "run.sh", "train"], PYTHON="", PATH=path).returncode == 0
    assert Path("used").read_text() == "3.13.2\n"


def test_python_may_have_a_space_in_its_path(clone, tmp_path):
    python = python_that_claims("3.12.1", tmp_path / "my tools" / "python")
    assert run_process([clone / "run.sh", "train"], PYTHON=python).returncode == 0
    assert Path("used").read_text() == "3.12.1\n"
