"""The one rule for outputs, in every command that writes."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import LEGACY, PICTURES, contents, mnist
from matplotlib.figure import Figure

import tf_lenet

PHOTO = PICTURES / "readable" / "871_row_of_three.png"

# A command line, and a file that it writes.
WRITERS = {
    "evaluate --logits=out/logits.npy": "out/logits.npy",
    f"predict --plot=out/seen.png {PHOTO}": "out/seen.png",
    "plot --output=out": "out/training.png",
    "sweep --output=out --seeds=1 TINY": "out/results.csv",
}


@pytest.mark.parametrize("line", WRITERS, ids=lambda line: line.split()[0])
def test_a_command_replaces_its_own_output_and_anothers_only_by_force(
    cli, run_folder, tiny_flags, line
):
    arguments, path = line.replace("TINY", " ".join(tiny_flags)).split(), Path(WRITERS[line])
    path.parent.mkdir()
    path.write_text("mine")
    outcome = cli(*arguments, status=1)
    assert outcome.err.startswith(f"Error: {path} exists")  # Before any work, or any note of it.
    assert contents(path.parent) == {path.name: b"mine"}

    cli(*arguments, "--force")
    written = path.stat().st_ino, path.read_bytes()
    cli(*arguments)
    assert (path.stat().st_ino != written[0], path.read_bytes()) == (True, written[1])

    path.write_bytes(written[1] + b"my notes")
    assert "--force" in cli(*arguments, status=1).err


def test_a_lookalike_or_another_commands_output_is_not_ones_own(cli, refusal, run_folder):
    Figure().savefig("training.png")
    assert "training.png exists" in refusal("plot", "--output=.")
    cli("evaluate", "--logits=logits.npy")
    assert "logits.npy exists" in refusal("predict", "--plot=logits.npy", PHOTO)
    np.save("logits.npy", np.load("logits.npy") + 1)
    assert "logits.npy exists" in refusal("evaluate", "--logits=logits.npy")


def test_a_glob_after_plot_loses_no_photo(refusal, run_folder):
    for name in "a.jpg", "b.jpg":
        shutil.copy(PHOTO, name)
    assert "a.jpg exists" in refusal("predict", "--plot", "a.jpg", "b.jpg")
    assert Path("a.jpg").read_bytes() == PHOTO.read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --plot=photos/filters.png photos", "is an input"),
        ("predict --plot=link.png photos/filters.png", "is an input"),
        ("plot --output=photos --image=photos/filters.png", "is an input"),
        ("evaluate --data_dir=data --logits=data/t10k-labels-idx1-ubyte", "is an input"),
        ("evaluate --logits=checkpoints/LeNet-5.ckpt.index", "saved run"),
        ("evaluate --logits=checkpoints/LeNet-5.ckpt", "saved run"),
        ("evaluate --logits=checkpoints/run.json", "saved run"),
        ("evaluate --logits=checkpoints/history.csv", "saved run"),
        ("plot --checkpoint=pretrained --output=checkpoints", "saved run"),
        ("predict --plot=checkpoints/sample.png photos", "saved run"),
        ("export --format=onnx --output=model.tflite", "would pass for"),
        ("evaluate --logits=old/lenet.meta", "saved run"),
        ("evaluate --logits=old/checkpoint", "saved run"),
        ("export --format=tflite --output=old/lenet.index", "saved run"),
        ("export --format=saved_model --output=checkpoints", "folder of other things"),
        ("export --format=onnx --output=photos", "is a folder"),
        ("evaluate --logits=photos", "is a folder"),
        ("evaluate --logits=pipe", "a device or a pipe"),
        ("evaluate --logits=link.png/logits.npy", "Cannot write in link.png"),
    ],
)
def test_not_even_force_replaces_an_input_a_run_or_a_folder(
    refusal, run_folder, small_data, tmp_path, line, message
):
    shutil.copytree(LEGACY / "padded_to_32", "old")
    shutil.copytree(small_data, "data")
    Path("photos").mkdir()
    shutil.copy(PHOTO, "photos/filters.png")
    Path("link.png").symlink_to("photos/filters.png")
    os.mkfifo("pipe")
    before = contents(tmp_path)
    assert message in refusal(*line.split(), "--force")
    assert contents(tmp_path) == before


def test_plot_may_add_to_the_runs_own_folder(cli, run_folder):
    before = contents(run_folder)
    cli("plot", "--output=checkpoints")
    assert before.items() < contents(run_folder).items()


@pytest.mark.parametrize(
    ("name", "start"), [("a.pdf", b"%PDF"), ("a.JPG", b"\xff\xd8"), ("a", b"\x89PNG")]
)
def test_a_plot_is_what_its_name_says(cli, name, start):
    cli("predict", "--checkpoint=pretrained", f"--plot={name}", PHOTO)
    assert Path(name).read_bytes().startswith(start)


def test_a_plot_among_its_photos_is_replaced_and_not_read(cli):
    shutil.copy(PHOTO, "photo.png")
    arguments = ["predict", "--checkpoint=pretrained", "--plot=seen.png", "."]
    (answer,) = cli(*arguments).out.splitlines()
    first = Path("seen.png").stat().st_ino
    assert answer.startswith("photo.png: 871 (")
    assert cli(*arguments).out.splitlines() == [answer]
    assert Path("seen.png").stat().st_ino != first
    assert "is an input" in cli(*arguments, "seen.png", status=1).err


def test_force_replaces_a_saved_model_and_nothing_else_in_its_folder(cli, run_folder, other_run):
    cli("export", "--format=saved_model", "--output=model", f"--checkpoint={other_run}")
    exported = contents(Path("model"))
    shutil.copytree(run_folder, "model", dirs_exist_ok=True)
    shutil.copytree(run_folder, "model/earlier/run-1")
    for name in "notes.txt", "variables/notes.txt", "assets/labels.txt":
        Path("model", name).write_text("mine")
    before = contents(Path("model"))

    cli("export", "--format=saved_model", "--output=model", "--checkpoint=model", "--force")
    after = contents(Path("model"))
    assert after.keys() == before.keys()
    assert {name for name in after if after[name] != before[name]} <= exported.keys()
    images = mnist().test_images[:4] / np.float32(255)
    served = tf.saved_model.load("model")
    np.testing.assert_allclose(served.serve(images), tf_lenet.load().predict(images), atol=1e-5)


@pytest.mark.parametrize("name", ["checkpoint", "run.json", "history.csv", "training.png"])
def test_train_refuses_a_users_file_and_keeps_it_even_with_force(cli, tiny_flags, name):
    Path(name).write_text("mine")
    outcome = cli("train", *tiny_flags, "--checkpoint_dir=.", status=1)
    assert (outcome.out, outcome.err.startswith(f"Error: {name} exists")) == ("", True)
    cli("train", *tiny_flags, "--checkpoint_dir=.", "--force")
    assert Path("earlier/run-1", name).read_text() == "mine"
    assert tf_lenet.load(".").record.finished


@pytest.mark.parametrize(("name", "make"), [("checkpoint", Path.mkdir), ("earlier", Path.touch)])
def test_what_would_make_the_save_fail_is_refused_before_training(cli, tiny_flags, name, make):
    make(Path(name))
    outcome = cli("train", *tiny_flags, "--checkpoint_dir=.", "--force", status=1)
    assert (outcome.out, outcome.err.startswith(f"Error: {name} is a f")) == ("", True)


def test_a_users_files_among_the_unfinished_saves_stay(tiny):
    def add_notes(line):
        if line.startswith("Step  100"):
            (save,) = Path("checkpoints/unfinished").glob("step-1??")
            (save / "notes.txt").write_text("mine")

    Path("checkpoints/unfinished/step-5").mkdir(parents=True)
    Path("checkpoints/unfinished/step-5/essay.txt").write_text("mine")
    tf_lenet.train(**tiny, steps=250, save_every=0, report=add_notes)
    assert set(contents(Path("checkpoints/unfinished"))) == {
        "step-5/essay.txt",
        "step-100/notes.txt",
    }
