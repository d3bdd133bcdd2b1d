"""What the page's server answers, whom it answers, and what becomes of its runs."""

import base64
import io
import os
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, PICTURES, mnist, same_arrays
from PIL import Image
from serving import Client, served

import tf_lenet
from tf_lenet.descriptions.idle_settings import refuse_idle_settings
from tf_lenet.page.guards import MAX_UPLOAD_BYTES, listen
from tf_lenet.training import choices

ROW = PICTURES / "readable" / "27054_row_of_five.jpg"


@pytest.fixture(scope="module")
def model():
    return tf_lenet.load("pretrained")


@pytest.fixture(scope="module")
def page(model):
    with served(model) as client:
        yield client


@pytest.fixture
def trainer(run_folder):
    """Its runs train on the few hundred digits of its model."""
    with served(tf_lenet.load(run_folder)) as client:
        yield client


def levels(sheet):
    return np.frombuffer(base64.b64decode(sheet["levels"]), np.uint8).reshape(sheet["shape"])


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_a_photo_is_read_as_predict_reads_it_and_each_digit_opens(page, model):
    expected = model.read(ROW)
    for number, digit in enumerate(expected["digits"]):
        seen = page.ask(f"models/0/photo?mark={number}", ROW.read_bytes())
        assert (seen["text"], seen["sure"]) == (expected["text"], expected["sure"])
        box = np.multiply(seen["marks"][number]["box"], Image.open(ROW).size * 2)
        assert box == pytest.approx(digit["box"])
        best = max(seen["bars"], key=lambda bar: bar["probability"])
        assert best == {
            "name": digit["text"],
            "probability": pytest.approx(digit["probability"], abs=1e-5),
        }


def test_the_maps_are_the_models_own(page, model):
    seen, image = page.ask("models/0/test/3"), mnist().test_images[3]
    assert np.array_equal(levels(seen["input"])[0], image[..., 0])
    outputs = model.activations(image)
    for layer, sheet in zip(model.architecture.layers, seen["layers"], strict=True):
        if sheet is None:
            assert layer.name in ("flatten", "dropout")
            continue
        values = np.moveaxis(outputs[layer.name][0], -1, 0).ravel()
        shown = (levels(sheet).ravel()[: len(values)] - 128.0) / 127 * sheet["peak"]
        assert shown == pytest.approx(values, abs=sheet["peak"] / 250)
    unit = page.ask(f"models/0/unit/2/{3 * 196 + 5 * 14 + 8}", image.tobytes())
    assert unit["value"] == pytest.approx(outputs["conv2"][0, 5, 8, 3], abs=1e-6)


def test_the_twins_gap_is_measured(page, model, monkeypatch):
    twin, image = tf_lenet.load("pretrained", engine="keras"), mnist().test_images[8]
    gap = np.abs(model.predict(image) - twin.predict(image)).max()
    sound = page.ask("models/0/twin", image.tobytes())
    assert sound["probabilities"] == pytest.approx(gap, abs=1e-12)
    assert max(*sound["layers"], sound["probabilities"]) < 1e-4

    kind = tf_lenet.twin.KerasEngine
    activations, logits = kind._activations, kind.logits
    monkeypatch.setattr(kind, "_activations", lambda self, x: activations(self, x / 2))
    monkeypatch.setattr(kind, "logits", lambda self, x: logits(self, x / 2))
    ours, halved = model.activations(image), model.activations(image / 510)
    gaps = {name: np.abs(ours[name] - halved[name]).max() for name in ours}
    broken = page.ask("models/0/twin", image.tobytes())
    assert broken["layers"][0] == pytest.approx(gaps["conv1"], rel=1e-3)
    assert broken["probabilities"] == pytest.approx(gaps["probabilities"], rel=1e-2)


def test_the_worst_mistakes_come_first(page, model):
    chances, labels = model.predict(mnist().test_images), mnist().test_labels
    wrong = chances.argmax(axis=1) != labels
    shown = page.ask("models/0/mistakes/0")
    assert shown["total"] == wrong.sum()
    confidences = [chances[each["row"]].max() for each in shown["images"]]
    assert confidences == sorted(chances[wrong].max(axis=1), reverse=True)[:12]


def test_a_first_stroke_goes_through_the_layers_but_such_a_photo_is_refused(page):
    dash = np.full((64, 64), 255, np.uint8)
    dash[30:33, 20:40] = 0
    seen = page.ask("models/0/drawing", png(dash))
    assert (seen["text"], seen["sure"]) == ("?", False) and levels(seen["input"]).any()
    assert "No ink" in page.ask("models/0/photo", png(dash), 422)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("models/0/photo", b"Dear Sir", "Not a picture"),
        ("models/0/photo", b"", "empty"),
        ("preview", ROW.read_bytes()[:300], "damaged"),
        ("models/0/test/10000", None, "10,000 test images"),
        ("models/7/nothing", None, "no run 7"),
        ("models/0/twin", b"123", "not an input"),
        ("models/0/unit/9/0", bytes(784), "no such unit"),
        ("models/0/unit/8/10", bytes(784), "no such unit"),
        ("runs", b"{", "truncated"),
        ("runs", {"recipe": "blog"}, "missing"),
    ],
    ids=range(10),
)
def test_a_bad_request_gets_its_cause(page, path, body, cause):
    assert cause in page.ask(path, body, 422)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(page, headers):
    assert page.send("/api/state", headers=headers)[0] in (400, 403)
    assert page.send("/api/runs", page.choices(), headers)[0] in (400, 403)
    assert page.ask("state")["runs"] == []


def test_the_page_opens_by_either_name_and_from_a_link(page):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    for headers in {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, link:
        status, _, answered = page.send("/", headers=headers)
        assert status == 200 and "default-src 'self'" in answered["Content-Security-Policy"]


def test_no_path_that_a_request_names_is_opened(page):
    for path in "/../routes.py", "/..%2Froutes.py", "/static/main.js", "/%2E%2E":
        assert page.send(path)[0] == 404
    Path("own.toml").write_text('extends = "blog"')
    assert "no built-in" in page.ask("runs", page.choices() | {"recipe": "own.toml"}, 422)


def test_a_large_upload_is_refused_before_it_is_sent(page):
    headers = {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}
    assert page.send("/api/models/0/photo", b"", headers)[0] == 413


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kernel": 29}, "larger than its 28x28 input"),
        ({"recipe": "blog_prose", "kernel": 11}, "Layer conv2"),
        ({"examples": 55_001}, "55,000 training rows"),
        ({"steps": 100_001}, "allows 100,000"),
        ({"filters": [6, 2000]}, "parameters"),
        ({"filters": [4000, 16]}, "in a batch"),
        ({"filters": [400, 300], "steps": 1}, "in a step"),
        ({"filters": [200, 200], "steps": 9000}, "fewer steps or filters"),
        ({"filters": [6]}, "2 convolutions"),
        ({"seed": -1}, "seed"),
    ],
    ids=str,
)
def test_a_run_that_does_not_fit_or_is_too_large_never_starts(page, changes, cause):
    assert cause in page.ask("runs", page.choices(**changes), 422)
    assert page.ask("state")["runs"] == []


@pytest.mark.parametrize("name", choices.offered_recipes())
def test_every_recipe_takes_every_choice(name):
    from msgspec.structs import replace

    data, written = choices.TrainingData(mnist(), {}), choices.offered_recipes()[name]
    usual = choices.as_written(written, mnist())
    assert choices.run_for(usual, data).run.recipe == replace(written, validation=5000)
    wanted = replace(
        usual,
        activation=usual.activation and "elu",
        pooling="max_pool" if usual.pooling != "max_pool" else "subsample",
        filters=tuple(count + 1 for count in usual.filters),
        kernel=1,
        dropout=0.25,
        rate=0.0123,
        examples=500,
    )
    recipe = choices.run_for(wanted, data).run.recipe
    assert replace(choices.as_written(recipe, mnist()), examples=recipe.train_examples) == wanted
    refuse_idle_settings([written, recipe], mnist().info)  # Or `train` would refuse the command.


def test_a_saved_run_is_an_ordinary_one_and_its_command_repeats_it(trainer, cli):
    number = trainer.start(
        "tutorial", pooling="average_pool", dropout=0.2, examples=90, steps=7, seed=4
    )
    run = trainer.run(number)
    assert [point["step"] for point in run["points"]] == list(range(8))
    Path("explored/run-1").mkdir(parents=True)  # An earlier one's.
    trainer.ask(f"runs/{number}/save", {})
    trainer.ask(f"runs/{number}/save", {})  # As from a second tab.
    assert sorted(os.listdir("explored")) == ["run-1", "run-1-2"]
    run = trainer.run(number)
    cli(*shlex.split(run["command"])[1:], "--checkpoint_dir=again")
    assert set(os.listdir("explored/run-1-2")) == set(os.listdir("again"))
    saved, again = tf_lenet.load("explored/run-1-2"), tf_lenet.load("again")
    assert same_arrays(saved.weights, again.weights)
    assert run["validation_accuracy"] == again.record.validation_accuracy
    assert "accuracy" in cli(*shlex.split(run["next_command"])[1:]).out.lower()
    bars = trainer.ask(f"models/{number}/test/0")["bars"]
    expected = saved.predict(mnist().test_images[0])[0]
    assert [bar["probability"] for bar in bars] == pytest.approx(expected, abs=1e-5)


def test_runs_wait_their_turn_and_can_be_stopped_and_removed(trainer):
    numbers = [trainer.start(steps=100_000) for _ in range(8)]
    assert "8 runs at most" in trainer.ask("runs", trainer.choices(), 422)
    trainer.run(1, until=lambda run: run["steps"])
    assert "finished or been stopped" in trainer.ask("runs/1/save", {}, 422)
    assert [run["state"] for run in trainer.ask("state")["runs"]] == ["training", *["waiting"] * 7]
    for number in numbers[:0:-1]:
        trainer.ask(f"runs/{number}/remove", {})
    trainer.ask("runs/1/stop", {})
    assert trainer.run(1)["state"] == "stopped"
    assert trainer.run(trainer.start(steps=2))["state"] == "finished"


def test_a_run_that_diverges_says_so_and_the_next_one_trains(trainer):
    run = trainer.run(trainer.start(rate=1e30, steps=50))
    assert run["state"] == "failed" and "NaN" in run["message"] and not run["can_be_saved"]
    assert trainer.run(trainer.start(steps=2))["state"] == "finished"


def test_no_run_starts_that_could_not_be_kept(trainer):
    Path("explored").write_text("mine")
    assert "Cannot write in explored" in trainer.ask("runs", trainer.choices(), 422)


def test_it_listens_on_loopback_and_a_port_that_is_taken_is_left_or_named(refusal):
    with listen(0, 0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with listen(None, port) as other:
            assert other.getsockname()[1] != port
        assert f"port {port}" in refusal("explore", f"--port={port}")
    assert "no checkpoint at gone" in refusal("explore", "--port=0", "--checkpoint=gone")


def test_the_command_opens_the_last_run_and_ctrl_c_keeps_every_run(run_folder, cli):
    command = [*COMMAND, "explore", "--nobrowser", "--port=0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            page = Client(int(process.stdout.readline().strip("/\n").rpartition(":")[2]))
            assert page.ask("state")["name"] == "checkpoints/LeNet-5.ckpt"
            page.run(page.start(steps=3))
            page.run(page.start(steps=100_000), until=lambda run: run["steps"])
            page.start()
            process.send_signal(signal.SIGINT)
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in said
    assert sorted(os.listdir("explored")) == ["run-1", "run-2"]
    assert tf_lenet.load("explored/run-1").record.finished
    assert "train --resume --checkpoint_dir=explored/run-2" in said
    (save,) = Path("explored/run-2/unfinished").iterdir()
    assert 0 < tf_lenet.load(save).record.steps < 100_000
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", page.port))
