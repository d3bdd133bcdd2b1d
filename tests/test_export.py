import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import LEGACY, contents, mnist, run_process
from test_export_networks import AWKWARD_NAMES, every_layer

import tf_lenet
from tf_lenet.export.exporting import Export
from tf_lenet.export.formats import FORMATS

IMAGES = mnist().test_images[100:107] / np.float32(255)


@pytest.fixture(scope="module", params=["lecun1998", "improved"])  # Between them, every hard layer.
def model(request, small_data):
    settings = {"data_dir": small_data, "steps": 5, "batch_size": 16}
    return tf_lenet.train(request.param, **settings, checkpoint_dir=None, report=None)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_answers_as_the_checkpoint_does(model, format):
    path = Path(f"out/model{FORMATS[format].suffix}")
    Export(format, str(path), force=False).write(model)
    assert np.abs(FORMATS[format].open(path)(IMAGES) - model.predict(IMAGES)).max() <= 1e-5
    assert os.listdir("out") == [path.name]


@pytest.mark.parametrize("format", ["keras", "saved_model", "tflite"])  # The rest have their tests.
def test_every_layer_type_exports(format):
    assert Export(format, None, force=False).write(every_layer())["difference"] <= 1e-5


def test_onnx_names_its_output_and_carries_the_class_names():
    Export("onnx", None, force=False).write(every_layer())
    session = onnxruntime.InferenceSession("LeNet-5.onnx", providers=["CPUExecutionProvider"])
    assert [output.name for output in session.get_outputs()] == ["probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["class_names"]) == AWKWARD_NAMES


def test_a_keras_file_loads_and_trains_without_our_package(cli):
    cli("export", "--checkpoint=pretrained")
    np.savez("data.npz", x=IMAGES, y=mnist().test_labels[100:107])
    script = """if True:
        import sys
        sys.modules["tf_lenet"] = None
        import keras, numpy as np
        model, data = keras.saving.load_model("LeNet-5.keras"), np.load("data.npz")
        assert (np.argmax(model(data["x"]), 1) == data["y"]).all()
        model.compile("sgd", "sparse_categorical_crossentropy", jit_compile=False)
        losses = model.fit(data["x"], data["y"], epochs=3, verbose=0).history["loss"]
        assert losses[-1] < losses[0]
    """
    done = run_process([sys.executable, "-c", script])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("format", ["keras", "saved_model", "python", "checkpoint"])
def test_only_force_replaces(cli, refusal, run_folder, other_run, format):
    flags = [f"--format={format}", f"--output=out[1]/model{FORMATS[format].suffix}"]
    cli("export", *flags)
    before = contents(Path("out[1]"))
    assert "--force" in refusal("export", *flags)
    assert contents(Path("out[1]")) == before
    cli("export", *flags, "--force", f"--checkpoint={other_run}")
    assert contents(Path("out[1]")).keys() == before.keys()
    assert contents(Path("out[1]")) != before


def test_force_spares_a_folder_of_other_things(refusal, run_folder):
    before = contents(run_folder)
    error = refusal("export", "--format=saved_model", "--output=checkpoints", "--force")
    assert "folder of other things" in error
    assert contents(run_folder) == before


@pytest.mark.parametrize("format", ["python", "checkpoint"])
def test_force_leaves_the_rest_of_a_folder(cli, run_folder, format):
    cli("export", f"--format={format}", "--output=out")
    Path("out/notes.txt").write_text("mine")
    cli("export", f"--format={format}", "--output=out", "--force")
    assert Path("out/notes.txt").read_text() == "mine"


def test_force_replaces_no_checkpoint_but_an_untouched_export(cli, refusal, run_folder, tmp_path):
    cli("export", "--format=checkpoint", "--output=out")
    shutil.copytree(LEGACY / "padded_to_32", "theirs")
    shutil.copytree(run_folder, "unrecorded", ignore=shutil.ignore_patterns("run.json"))
    shutil.copy(run_folder / "run.json", shutil.copytree("out", "recorded"))
    shutil.copy(run_folder / "LeNet-5.ckpt.index", shutil.copytree("out", "trained_on"))
    before = contents(tmp_path)

    flags = ["export", "--format=checkpoint", "--force"]
    for folder in "checkpoints", "theirs", "unrecorded", "recorded", "trained_on":
        assert "saved run" in refusal(*flags, f"--output={folder}")
    assert "is an input" in refusal(*flags, "--output=out", "--checkpoint=out")
    one_file = "--output=out/LeNet-5.ckpt.index"
    assert "saved run" in refusal("export", "--format=tflite", one_file, "--force")
    assert contents(tmp_path) == before


def test_a_wrong_export_is_caught_and_leaves_nothing(refusal, run_folder, monkeypatch):
    def write_another(model, path):
        twin = model.to_keras()
        twin.weights[-1].assign_add(np.eye(10)[0] * 1e-3)
        twin.save(path)

    monkeypatch.setitem(FORMATS, "keras", FORMATS["keras"]._replace(write=write_another))
    Path("old.keras").write_text("old")
    assert "differ from the checkpoint" in refusal("export", "--output=old.keras", "--force")
    assert sorted(os.listdir()) == ["checkpoints", "old.keras"]
    assert Path("old.keras").read_text() == "old"
