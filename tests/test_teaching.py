"""What a lecture needs: settings without a file, curves, TensorBoard, and the notebook."""

import shutil
import time
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import PICTURES, ROOT, mnist
from matplotlib.figure import Figure
from PIL import Image

import tf_lenet
from tf_lenet.descriptions.recipe_files import load_recipe


def test_a_dict_and_set_change_a_recipe_as_a_file_does(cli, small_data):
    Path("own.toml").write_text(
        'extends = "blog"\nsteps = 2\nactivation = "tanh"\nlayers.conv1.kernel = [3, 5]\n'
        "optimizer.learning_rate = 0.01"
    )
    table = {"steps": np.int64(2), "activation": "Tanh", "layers": {"conv1": {"kernel": (3, 5)}}}
    flags = [
        "--set=activation=tanh",
        "--set",
        "layers.conv1.kernel=[3,5]",
        "--set=learning_rate=.01",
    ]
    cli("train", "--steps=2", f"--data_dir={small_data}", *flags)
    for recipe in load_recipe(table | {"learning_rate": 0.01}), tf_lenet.load().record.settings:
        for key in "steps", "layers", "optimizer":
            assert getattr(recipe, key) == getattr(load_recipe("own.toml"), key)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set=steps", "KEY=VALUE"),
        ("--set=stepz=1", "Unknown key"),
        ("--steps=1 --set=steps=2", "set twice"),
        ("--set=optimizer.momentum=0.9", "no effect"),
        ("--train_examples=56000", "55,000 training rows"),
    ],
)
def test_bad_settings_get_their_cause(refusal, flags, message):
    assert message in refusal("train", *flags.split())


def test_a_few_examples_have_each_class_and_are_never_validation_rows():
    rows, validation = mnist().split_for(load_recipe({"train_examples": 500}))
    assert (len(rows), len(validation), rows.min() >= 5000) == (500, 5000, True)
    assert np.ptp(np.bincount(mnist().train_labels[rows])) < 15


def test_curves_and_tensorboard_reach_the_last_step(tiny):
    began = time.time()
    model = tf_lenet.train(**tiny, steps=250, report=None)
    assert [row["step"] for row in model.record.history] == [0, 100, 200, 250]
    assert model.record.history[-1]["validation_loss"] == model.record.validation_loss
    for axes in model.plot("training").axes:
        lines = {line.get_label(): line.get_xdata()[-1] for line in axes.lines}
        assert lines["training"] == lines["validation"] == model.record.examples

    _, graph, *events = tf.train.summary_iterator("checkpoints/events.out.tfevents.lenet")
    assert "logits" in {node.name for node in tf.GraphDef.FromString(graph.graph_def).node}
    times = [event.wall_time for event in events]
    assert began < times[0] and times[-1] - times[0] > model.record.train_seconds / 4
    (last,) = (value.histo for value in events[-1].summary.value if value.tag == "weights/w_out")
    assert last.sum == pytest.approx(model.weights["w_out"].sum(), abs=1e-3)


def test_a_model_reads_a_picture_in_each_form_and_draws_figures(cli):
    model, path = tf_lenet.load("pretrained"), PICTURES / "readable" / "2_phone_held_upright.jpg"
    expected = cli("predict", "--checkpoint=pretrained", path, "--json").json
    assert model.read(path) == expected
    assert model.read(Image.open(path))["digits"][0]["box"] == pytest.approx(
        expected["digits"][0]["box"], abs=9
    )
    for name in (
        "6_black_ink_on_transparent.png",
        "8_palette.gif",
        "2_sixteen_bit.png",
        "2_cmyk.jpg",
    ):
        assert model.read(Image.open(path.with_name(name)))["text"] == name[0]
    assert model.read(mnist().test_images[0] / 255)["text"] == "7"
    with pytest.raises(tf_lenet.LenetError, match="No ink"):
        model.read(Image.new("RGB", (99, 99)))
    assert isinstance(model.plot("filters"), Figure)
    with pytest.raises(tf_lenet.LenetError, match="without a picture"):
        model.plot("reading")


def test_the_tour_runs_twice_in_a_real_kernel_that_has_tensorflow_already():
    shutil.copy(ROOT / "examples" / "photo.jpg", ".")
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", 4)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    again = [
        source
        for source in code
        if any(
            word in source for word in ("configure", "sweep", "export", "500, checkpoint_dir=None)")
        )
    ]
    notebook.cells = list(map(nbformat.v4.new_code_cell, ["import tensorflow", *code, *again]))
    nbclient.NotebookClient(notebook, timeout=240).execute()

    def shown(source):
        return [out for cell in notebook.cells if source in cell.source for out in cell.outputs]

    assert all("image/png" in out.data for out in shown(".plot(") if "data" in out)
    assert sum("data" in out for out in shown(".plot(")) == 6
    assert "100%|" in "".join(out.get("text", "") for out in shown("model = "))
    assert "107,786" in shown("summary")[0].text
    assert "27054" in str(shown("reader.read"))
    assert "2 are already done" in str(shown("sweep"))
    assert sorted(path.name.split("-")[1] for path in Path("sweep/runs").iterdir()) == [
        "activation=relu",
        "activation=sigmoid",
    ]
    assert Path("sweep/curves.png").is_file()
    assert Path("lenet.keras").is_file()
