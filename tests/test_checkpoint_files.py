"""Paths as users have them, saves that fail at any point, and damage."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import LEGACY, REFERENCE, contents, same_arrays

import tf_lenet
from tf_lenet.checkpoints.file_names import PREFIX
from tf_lenet.checkpoints.finding import locate
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.errors import LenetError

DATA = ".data-00000-of-00001"


def test_every_way_to_name_a_checkpoint(run_folder):
    names = [PREFIX + suffix for suffix in ("", ".index", ".meta", DATA)]
    for name in [*names, "", "checkpoint", "run.json"]:
        assert locate(run_folder / name) == run_folder / PREFIX


@pytest.mark.parametrize(
    "state",
    [
        "/home/someone/Model/LeNet-5.ckpt",
        r"C:\\Users\\\344\275\240\\LeNet-5.ckpt",
        "gone.ckpt",
        None,
    ],
)
def test_a_state_file_from_another_computer(run_folder, state):
    (run_folder / "checkpoint").write_text(f'model_checkpoint_path: "{state}"' if state else "")
    assert locate(run_folder) == run_folder / PREFIX


def test_a_copied_folder_is_read_and_not_its_original(run_folder, other_run):
    (run_folder / "checkpoint").write_text(f'model_checkpoint_path: "{other_run / PREFIX}"')
    assert open_checkpoint(run_folder).record.seed == 1


def test_several_checkpoints_and_no_state_file(tmp_path):
    for name in "model-100.index", "model-200.index":
        Path(name).touch()
    with pytest.raises(LenetError, match="model-100, model-200"):
        locate(tmp_path)


def test_odd_folder_names_for_saving_and_restoring(run_folder, tiny):
    neighbour = run_folder.rename("我的 run1")  # What the name below matches as a glob.
    before = contents(neighbour)
    for seed in 5, 6:
        model = tf_lenet.train(**tiny, seed=seed, checkpoint_dir="我的 run[1]", report=None)
    assert same_arrays(tf_lenet.load("我的 run[1]").weights, model.weights)
    assert tf_lenet.load("我的 run[1]/earlier/run-1").record.seed == 5
    assert contents(neighbour) == before


@pytest.mark.parametrize(
    "old", [REFERENCE / "Model", LEGACY / "single_file_v1_format", LEGACY / "tf_layers_with_step"]
)
def test_training_keeps_a_checkpoint_that_we_did_not_write(cli, tiny_flags, old):
    shutil.copytree(old, "checkpoints")
    assert "kept in checkpoints/earlier/run-1" in cli("train", *tiny_flags).out
    assert open_checkpoint("checkpoints/earlier/run-1").files == open_checkpoint(old).files
    assert open_checkpoint("checkpoints").record.recipe == "tiny"
    assert tf.train.latest_checkpoint("checkpoints") == f"checkpoints/{PREFIX}"


@pytest.mark.parametrize("source", [REFERENCE / "Model", LEGACY / "single_file_v1_format"])
def test_files_copied_to_the_prefix_are_read_without_the_stale_record(cli, run_folder, source):
    for path in source.glob(f"{PREFIX}*"):
        shutil.copy(path, run_folder)
    outcome = cli("evaluate", "--json")
    assert outcome.json["correct"] == 9773
    assert "no run record" in outcome.err


def test_our_meta_is_not_applied_to_weights_copied_in_without_theirs(refusal, run_folder):
    for suffix in ".index", DATA:
        shutil.copy(REFERENCE / "Model" / f"{PREFIX}{suffix}", run_folder)
    assert "Give --recipe" in refusal("evaluate")


def test_a_folder_of_the_users_named_unfinished_is_left_alone(tiny):
    Path("unfinished").mkdir()
    Path("unfinished/essay.txt").write_text("mine")
    tf_lenet.train(**tiny, checkpoint_dir=".", report=None)
    assert contents(Path("unfinished")) == {"essay.txt": b"mine"}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("old", ["ours", "single_file_v1_format", "tf_layers_with_step", "none"])
@pytest.mark.parametrize("failure", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_save_that_fails_at_any_file_operation(run_folder, other_run, monkeypatch, failure, old):
    source = {"ours": run_folder, "none": Path("empty")}.get(old, LEGACY / old)
    Path("empty").mkdir()
    new = contents(other_run)
    allowed = [open_checkpoint(folder) for folder in (other_run, source) if folder.name != "empty"]
    allowed = [(saved.files, saved.record) for saved in allowed]

    def save(folder):
        with RunFolder(folder) as run:
            run.save_unfinished(12, new)
            run.publish(new)

    seen, fsync = set(), os.fsync
    for turn in itertools.count():
        folder, calls = shutil.copytree(source, Path(f"turn{turn}")), itertools.count()

        def failing(real, turn=turn, calls=calls):
            def operation(*arguments, **keywords):
                call = next(calls)
                if call == turn or (call > turn and isinstance(failure, Killed)):
                    raise failure  # After a kill nothing more happens, not even the tidying up.
                return None if real is fsync else real(*arguments, **keywords)

            return operation

        with monkeypatch.context() as patch:
            for name in "fsync", "replace", "unlink", "mkdir", "rmdir":
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                save(folder)
                failed = False
            except (Killed, OSError, LenetError):
                failed = True
        if not failed:  # A save may get over a failure, but may not hide one.
            assert open_checkpoint(folder).files == allowed[0][0]
        if next(calls) <= turn:
            assert not failed
            break

        ways = [folder] + [folder / PREFIX] * (old != "tf_layers_with_step")
        for way in ways if old != "none" or (folder / f"{PREFIX}.index").exists() else []:
            saved = open_checkpoint(way)
            seen.add(allowed.index((saved.files, saved.record)))

        with monkeypatch.context() as patch:  # The next run mends it, and still loses nothing.
            patch.setattr(os, "fsync", lambda _: None)
            save(folder)
        kept = [path.read_bytes() for path in folder.glob("earlier/run-*/*") if path.is_file()]
        assert open_checkpoint(folder).files == allowed[0][0]
        assert all(data in kept for files, _ in allowed[1:] for data in files.values())
        shutil.rmtree(folder)
    assert seen == set(range(len(allowed)))
    assert turn > 30


def test_real_kills_in_the_middle_of_saves(run_folder, other_run):
    script = """if True:
        import itertools, sys
        from pathlib import Path
        from tf_lenet.checkpoints.run_folder import RunFolder
        runs = [{p.name: p.read_bytes() for p in Path(f).glob("[!.]*")} for f in sys.argv[1:]]
        with RunFolder(Path("checkpoints")) as folder:
            print(flush=True)
            for files in itertools.islice(itertools.cycle(runs), 1000):
                folder.publish(files)
    """
    sources = [other_run, shutil.copytree(run_folder, "first")]
    allowed = [(saved.files, saved.record) for saved in map(open_checkpoint, sources)]
    for delay in np.random.default_rng(0).uniform(0, 0.05, 10):
        command = [sys.executable, "-c", script, *sources]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            time.sleep(delay)
            process.kill()
        assert process.returncode == -9  # It was still saving.
        saved = open_checkpoint(run_folder / PREFIX)
        assert (saved.files, saved.record) in allowed


def flip(data, place):
    return data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]


DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "damaged": lambda data: flip(data, 40),
    "Git LFS pointer": lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:1\n",
    "empty": lambda _: b"",
}


@pytest.mark.parametrize("message", DAMAGE)
@pytest.mark.parametrize("suffix", [".index", DATA])
@pytest.mark.parametrize("with_record", [True, False])
def test_damage_is_named(refusal, run_folder, with_record, suffix, message):
    if not with_record:
        (run_folder / "run.json").unlink()
    path = run_folder / f"{PREFIX}{suffix}"
    path.write_bytes(DAMAGE[message](path.read_bytes()))
    assert message in refusal("evaluate")


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_to_the_single_file_format_is_named(refusal, message):
    path = shutil.copytree(LEGACY / "single_file_v1_format", Path("checkpoints")) / PREFIX
    path.write_bytes(DAMAGE[message](path.read_bytes()))
    assert message in refusal("evaluate")


@pytest.mark.parametrize("suffix", [".index", DATA])
def test_a_missing_file_is_named(refusal, run_folder, suffix):
    (run_folder / f"{PREFIX}{suffix}").unlink()
    assert f"{PREFIX}{suffix} is missing" in refusal("evaluate")


def test_a_newer_or_damaged_record_is_refused(refusal, run_folder):
    path = run_folder / "run.json"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"format_version": record["format_version"] + 1}))
    assert "Upgrade tf-lenet" in refusal("evaluate")
    path.write_text(json.dumps(record)[:-9])
    assert "run.json is damaged" in refusal("evaluate")
    record["settings"]["layers"][0]["filters"] = 3
    path.write_text(json.dumps(record))
    assert "does not describe its weights" in refusal("evaluate")


@pytest.mark.parametrize("suffix", [".index", ".meta"])
def test_no_flipped_bit_crashes_or_gives_another_model(suffix):
    folder = shutil.copytree(LEGACY / "tf_layers_with_step", Path("model"))
    path = folder / f"model.ckpt-500{suffix}"
    data, expected = path.read_bytes(), tf_lenet.load(folder, dataset="none")
    refused = 0
    for place in np.random.default_rng(0).integers(min(len(data), 12000), size=25):
        path.write_bytes(flip(data, place))
        try:
            model = tf_lenet.load(folder, dataset="none")
        except LenetError:
            refused += 1
        else:
            assert same_arrays(model.weights, expected.weights)
            assert model.architecture == expected.architecture
    assert refused
    assert refused < 25 or suffix == ".index"  # Only the index has checksums.
