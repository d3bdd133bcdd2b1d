import functools
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import (
    COMMAND,
    ENGINES,
    FIXTURES,
    TINY,
    few_digits,
    mnist,
    same_arrays,
    write_idx_folder,
)

import tf_lenet
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe

# Equal bits are promised on a CPU. test_gpu.py has what a GPU should give.
train_on_cpu = functools.partial(tf_lenet.train, device="cpu")


def interrupt(at_line, **settings):
    def report(line):
        if line.startswith(at_line):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train_on_cpu(**settings, report=report)


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_resumed_run_equals_an_unbroken_one(tiny, engine, optimizer):
    changes = {
        "optimizer": {"type": optimizer, "momentum": 0.9, "weight_decay": 0.1},
        "schedule.type": "cosine",
        "augment.symbols.rotation": 0.2,
        "epochs": 3,
    }
    if optimizer == "sgd":
        changes["layers.norm"] = {"type": "batch_norm", "after": "conv"}
    recipe = change_recipe(load_recipe(tiny["recipe"]), changes)
    settings = tiny | {
        "recipe": recipe,
        "engine": engine,
        "seed": 5,
        "towers": 2 if optimizer == "sgd" else 3,
    }
    unbroken = train_on_cpu(**settings, checkpoint_dir=None, report=None)
    interrupt("Epoch  1", **settings)
    resumed = train_on_cpu(resume=True, report=None)
    assert same_arrays(resumed.weights, unbroken.weights)
    assert resumed.record.history == unbroken.record.history
    assert not Path("checkpoints/unfinished").exists()


def test_a_run_stopped_before_its_first_step_resumes_as_itself(tiny):
    unbroken = train_on_cpu(**tiny, epochs=1, seed=5, checkpoint_dir=None, report=None)
    interrupt("Training:", **tiny, epochs=1, seed=5)
    assert Path("checkpoints/unfinished/step-0").is_dir()
    resumed = train_on_cpu(resume=True, report=None)
    assert resumed.record.finished
    assert same_arrays(resumed.weights, unbroken.weights)
    assert not Path("checkpoints/earlier").exists()


def test_a_signal_at_the_very_end_saves_the_run_and_still_stops_the_caller(tiny):
    interrupt("Test accuracy", **tiny)
    assert tf_lenet.load().record.finished


def test_ctrl_c_saves_though_it_has_closed_the_pipe(tiny):
    def report(line):
        if line.startswith("Step"):
            signal.raise_signal(signal.SIGINT)
            raise BrokenPipeError

    with pytest.raises(KeyboardInterrupt):
        train_on_cpu(**tiny, steps=150, report=report)
    assert Path("checkpoints/unfinished/step-100").is_dir()


def test_conflicting_flags_and_nothing_to_resume(cli, refusal, tiny, tiny_flags):
    assert "nothing to resume" in refusal("train", "--resume")
    interrupt("Step    0", **tiny, steps=150)
    assert "--resume" in refusal("evaluate")
    for flag in (
        "--seed=2",
        "--engine=keras",
        "--steps=9",
        "--epochs=1",
        "--recipe=blog",
        "--towers=7",
    ):
        assert flag.split("=")[0] + " conflicts" in refusal("train", "--resume", flag)
    assert "--set=activation conflicts" in refusal("train", "--resume", "--set=activation=tanh")
    assert (
        "Resuming at step 100"
        in cli("train", "--resume", "--seed=1", "--steps=150", *tiny_flags).out
    )
    assert "nothing to resume" in refusal("train", "--resume")


EDITS = {
    "steps": ("steps = 150", "steps = 500"),
    "epochs": ("steps = 150", "epochs = 2"),
    "batch_size": ("batch_size = 20", "batch_size = 21"),
    "optimizer.learning_rate": ("steps", "optimizer.learning_rate = 0.5\nsteps"),
    "dataset": ("steps", 'dataset = "kmnist"\nsteps'),
    "layers.conv.kernel": ("kernel = 5", "kernel = 4"),
}


@pytest.mark.parametrize("flags", [{}, {"steps": 120, "batch_size": 10, "learning_rate": 0.01}])
def test_an_edit_to_the_recipes_file_is_a_conflict_and_the_first_flags_are_none(
    cli, refusal, tiny, flags
):
    text, path = TINY.replace("steps = 12", "steps = 150"), Path("own.toml")
    path.write_text(text)
    interrupt("Step    0", recipe=path, data_dir=tiny["data_dir"], **flags)
    for key, edit in EDITS.items():
        path.write_text(text.replace(*edit))
        assert f"`{key}` is " in refusal("train", "--resume", "--recipe=own.toml")
    Path("renamed.toml").write_text(text)
    record = cli("train", "--resume", "--recipe=renamed.toml", "--json").json
    assert record["steps"] == flags.get("steps", 150)


def test_a_new_run_keeps_an_interrupted_one_resumable(cli, tiny, tiny_flags):
    interrupt("Step    0", **tiny, steps=150, seed=8)
    out = cli("train", *tiny_flags).out
    command = out.split("To finish it: ")[1].splitlines()[0]
    record = cli(*command.split(), "--json").json
    assert (record["seed"], record["steps"]) == (8, 150)
    assert tf_lenet.load().record.seed == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_real_signal_leaves_the_old_model_and_a_run_to_resume(
    run_folder, tiny, tiny_flags, number
):
    old = tf_lenet.load().weights
    every = 0 if number == signal.SIGKILL else 1000
    command = [
        *COMMAND,
        "train",
        *tiny_flags,
        "--steps=3000",
        "--towers=1",
        "--device=cpu",
        f"--save_every={every}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("Step  300"))
        time.sleep(0.02)
        process.send_signal(number)
        rest = process.stdout.read()
    assert process.returncode == (-9 if number == signal.SIGKILL else 128 + number)
    assert ("Stopped and saved" in rest) == (number != signal.SIGKILL)
    assert same_arrays(tf_lenet.load().weights, old)
    unbroken = train_on_cpu(**tiny, steps=3000, towers=1, checkpoint_dir=None, report=None)
    assert same_arrays(train_on_cpu(resume=True, report=None).weights, unbroken.weights)


def test_format_1_still_opens_and_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "format_1", tmp_path / "old")
    model = tf_lenet.load(folder)
    assert (model.record.recipe, model.record.seed, model.data.name) == ("small", 1, "mnist")
    assert len(model.record.history) == 2
    scores = model.evaluate(mnist().test_images, mnist().test_labels)
    assert scores["loss"] == pytest.approx(model.record.test_loss, rel=1e-5)

    # The interrupted run has the same recipe and seed, so it ends in the same place.
    resumed = train_on_cpu(resume=True, checkpoint_dir=folder, report=None)
    assert resumed.record.steps == model.record.steps
    assert resumed.record.test_loss == pytest.approx(model.record.test_loss, rel=0.01)


def test_format_1_reads_splits_and_distorts_its_data_as_it_did_then(cli, refusal):
    # Sorted by class, on white, and of 0 and 1: all that a new run treats in another way.
    images, labels, test_images, test_labels = few_digits()
    order = labels.argsort(kind="stable")
    write_idx_folder(
        Path("data"), [images[order] < 128, labels[order], test_images < 128, test_labels]
    )
    shutil.copytree(FIXTURES / "format_1_own_data", "checkpoints")
    then = json.loads(Path("checkpoints/run.json").read_text())
    for flags in [], ["--dataset=kmnist"]:
        scores = cli("evaluate", "--data_dir=data", *flags, "--json").json
        assert scores["loss"] == pytest.approx(then["test_loss"], rel=1e-5)

    assert "plots/feature_maps.png" in cli("plot", "--data_dir=data").out

    resume = ["train", "--resume", "--data_dir=data", "--json"]
    Path("edited.toml").write_text('extends = "checkpoints/awkward.toml"\nepochs = 4')
    assert "`epochs` is 4" in refusal(*resume, "--recipe=edited.toml")
    now = cli(*resume, "--recipe=checkpoints/awkward.toml").json
    assert now["history"] == [pytest.approx(row, rel=1e-4) for row in then["history"]]
    assert tf_lenet.load(data_dir="data").evaluate()["loss"] == pytest.approx(now["test_loss"])
