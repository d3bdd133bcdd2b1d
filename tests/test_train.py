import csv
import json
import os
import pty
import subprocess
import termios
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import COMMAND, ENGINES, contents, mnist, run_process, same_arrays
from PIL import Image

import tf_lenet
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.training import painter


def test_the_default_command_gives_all_the_blogs_output_and_no_noise(monkeypatch):
    for name in "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    done = run_process([*COMMAND, "train"])
    assert (done.returncode, done.stderr) == (0, "")
    for shape in "55000", "5000", "10000":
        assert f"images ({shape}, 784), labels ({shape}, 10)" in done.stdout
    assert done.stdout.count("training accuracy") == 10
    assert "Time taken" in done.stdout

    record = json.loads(Path("checkpoints/run.json").read_text())
    assert f"Test accuracy: {record['test_accuracy']:.4f}" in done.stdout
    assert f"device {record['device']}" in done.stdout
    assert 0.97 < record["test_accuracy"] < 0.985
    assert (record["steps"], record["examples"], record["parameters"]) == (1000, 60000, 107786)
    assert record["versions"]["tensorflow"] == tf.__version__
    assert tf_lenet.load().evaluate()["accuracy"] == record["test_accuracy"]
    history = list(csv.DictReader(Path("checkpoints/history.csv").read_text().splitlines()))
    assert [int(row["examples"]) for row in history] == list(range(0, 60001, 6000))
    for name in "sample.png", "training.png":
        assert np.ptp(Image.open(f"checkpoints/{name}").convert("L")) > 200


def test_a_second_process_draws_the_same_pictures_and_its_death_loses_nothing(monkeypatch):
    history = [{"examples": n, "train_loss": 1 / n} for n in range(1, 2000)]  # More than a pipe.
    subject = painter.Subject(history, "A $run$", mnist().test_images[0], 1, ("cat", "dog"))
    expected = painter.paint(subject)
    with painter.painter_apart() as alive, painter.painter_apart() as dead:
        dead._process.kill()
        for each in alive, dead:
            each.begin(subject)
        assert dead.finish() == expected
        monkeypatch.delattr(painter, "paint")
        assert alive.finish() == expected


def test_a_terminal_gets_a_progress_bar_and_json_stays_clean(tiny_flags):
    terminal, other_end = pty.openpty()
    termios.tcsetwinsize(other_end, (24, 100))
    command = [*COMMAND, "train", "--json", "--show", *tiny_flags]
    # As in a Jupyter cell, whose kernel names a backend that this Python lacks.
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=other_end, env=environment)
    shown = os.read(terminal, 100_000).decode()
    assert json.loads(done.stdout)["steps"] == 12
    assert "0/12" in shown
    assert "no display" in shown


@pytest.mark.parametrize("engine", ENGINES)
def test_a_seed_repeats_and_the_other_engine_restores_the_run(engine, tiny):
    first, again, other = (
        tf_lenet.train(
            **tiny, engine=engine, seed=seed, checkpoint_dir=folder, device="cpu", report=None
        )
        for seed, folder in [(3, "checkpoints"), (3, None), (4, None)]
    )
    assert same_arrays(first.weights, again.weights)
    assert not same_arrays(first.weights, other.weights)
    restored = tf_lenet.load(engine=next(name for name in ENGINES if name != engine))
    assert same_arrays(restored.weights, first.weights)
    images = mnist().test_images[:20]
    np.testing.assert_allclose(restored.predict(images), first.predict(images), atol=1e-6)


@pytest.mark.parametrize(("validation", "held_out"), [(100, "validation"), (0, "test")])
def test_a_run_by_epoch_reports_each_epoch(cli, tiny, validation, held_out):
    Path("own.toml").write_text(f"extends = '{tiny['recipe']}'\nvalidation = {validation}")
    flags = ["--recipe=own.toml", f"--data_dir={tiny['data_dir']}", "--epochs=3", "--batch_size=70"]
    outcome = cli("train", *flags, "--json")
    history = outcome.json["history"]
    rows = 400 - validation
    assert [row["step"] for row in history] == [-(-epoch * rows // 70) for epoch in (1, 2, 3)]
    assert history[-1][f"{held_out}_loss"] == outcome.json[f"{held_out}_loss"]
    assert history[-1]["train_loss"] < history[0]["train_loss"]
    assert outcome.err.count(f"; {held_out} loss") == 3

    (events,) = Path("checkpoints").glob("events.out.tfevents.*")
    *_, last = tf.train.summary_iterator(str(events))
    logged = {value.tag: value.simple_value for value in last.summary.value}
    assert logged[f"{held_out}/top5_accuracy"] == pytest.approx(
        history[-1][f"{held_out}_top5_accuracy"]
    )


def test_fast_learns_far_more_than_the_blog_from_a_third_of_the_examples():
    record = tf_lenet.train("fast", steps=100, checkpoint_dir=None, report=None).record
    assert record.validation_accuracy > 0.98


@pytest.mark.parametrize("engine", ENGINES)
def test_a_diverging_run_stops_and_replaces_nothing(refusal, run_folder, tiny_flags, engine):
    before = contents(run_folder)
    error = refusal("train", *tiny_flags, f"--engine={engine}", "--learning_rate=1e30")
    assert "NaN or infinite" in error
    assert "--learning_rate" in error
    assert contents(run_folder) == before


def test_a_backend_that_matplotlib_does_not_know_stops_no_training(tiny_flags):
    done = run_process([*COMMAND, "train", *tiny_flags], MPLBACKEND="widget")
    assert done.returncode == 0, done.stderr
    assert Image.open("checkpoints/training.png").width > 100


def test_a_run_that_ends_at_chance_says_so_and_is_saved(cli):
    Path("own.toml").write_text('extends = "blog"\nactivation = "sigmoid"')
    note = cli("train", "--recipe=own.toml", "--steps=100").err
    assert "is about chance" in note
    assert "relu for sigmoid" in note
    assert tf_lenet.load().record.test_accuracy < 0.12
    assert "chance" not in cli("train", "--steps=20").err


def test_a_folder_in_use_or_unwritable_is_refused_before_training(cli, tiny_flags):
    with RunFolder(Path("checkpoints")):
        done = run_process([*COMMAND, "train"])
    assert (done.returncode, done.stdout) == (1, "")
    assert "Another training is using checkpoints" in done.stderr

    Path("file").touch()
    outcome = cli("train", *tiny_flags, "--checkpoint_dir=file/inside", status=1)
    assert (outcome.out, outcome.err.startswith("Error: Cannot write in file/inside")) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean train?"),
        ("train --recipie=blog", "Did you mean --recipe?"),
        ("train fast", "only flags"),
        ("train --steps=ten", "--steps"),
        ("train --steps=0", "`steps`"),
        ("train --steps=1 --epochs=1", "not both"),
        ("train --seed=-1", "seed"),
        ("train --engine=torch", "v1|keras"),
        ("train --recipe=nope", "blog, blog_prose"),
        ("train --recipe=improved --batch_size=4", "at least 8"),
        ("train --checkpoint_dir=", "needs a value"),
        (
            "evaluate",
            "`train`, or use the one that comes with tf-lenet: --checkpoint=pretrained",
        ),
    ],
)
def test_mistakes_on_the_command_line(refusal, arguments, message):
    assert message in refusal(*arguments.split())
