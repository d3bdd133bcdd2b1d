import os
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, mnist, run_process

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
    Export(format, str(path), force=False).write(model.engine)
    assert np.abs(FORMATS[format].open(path)(IMAGES) - model.predict(IMAGES)).max() <= 1e-5
    assert os.listdir("out") == [path.name]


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


@pytest.mark.parametrize("format", ["keras", "saved_model"])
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


def test_a_wrong_export_is_caught_and_leaves_nothing(refusal, run_folder, monkeypatch):
    def write_another(model, path):
        model.weights[-1].assign_add(np.eye(10)[0] * 1e-3)
        model.save(path)

    monkeypatch.setitem(FORMATS, "keras", FORMATS["keras"]._replace(write=write_another))
    Path("old.keras").write_text("old")
    assert "differ from the checkpoint" in refusal("export", "--output=old.keras", "--force")
    assert sorted(os.listdir()) == ["checkpoints", "old.keras"]
    assert Path("old.keras").read_text() == "old"
