"""`export --format=python`."""

import ast
import json
import runpy
import sys
from pathlib import Path

import numpy as np
from helpers import mnist, run_process
from test_export_networks import AWKWARD_NAMES, every_layer, network

from tf_lenet.export import keras_source
from tf_lenet.export.exporting import Export

IMAGES = mnist().test_images[:7] / np.float32(255)


def with_awkward_origins(model):
    names = [layer.name for layer in model.architecture.layers] + list(model.weights)
    model.origins = {name: AWKWARD_NAMES[i % len(AWKWARD_NAMES)] for i, name in enumerate(names)}
    return model


def test_it_runs_and_trains_without_our_package_whatever_keras_json_says(tmp_path):
    model = with_awkward_origins(every_layer())
    Export("python", "out", force=False).write(model)
    assert sorted(path.name for path in Path("out").iterdir()) == ["model.py", "model.weights.h5"]
    settings = {"floatx": "float16", "image_data_format": "channels_first", "epsilon": 0.1}
    Path("keras.json").write_text(json.dumps(settings))
    np.save("x.npy", IMAGES)
    script = """if True:
        import os, sys
        sys.modules["tf_lenet"] = None
        sys.path.insert(0, "out")
        import keras, model, numpy as np
        assert keras.config.floatx() == "float16"
        os.chdir("out")
        x, network = np.load("../x.npy"), model.load_model()
        np.save("../y.npy", network(x))
        network.compile("sgd", "sparse_categorical_crossentropy", jit_compile=False)
        assert np.isfinite(network.train_on_batch(x, np.arange(7)))
    """
    done = run_process([sys.executable, "-c", script], KERAS_HOME=tmp_path)
    assert done.returncode == 0, done.stderr
    assert np.abs(np.load("y.npy") - model.predict(IMAGES)).max() <= 3e-5


def test_names_stay_text():
    model = every_layer()
    plain = keras_source(model, "weights.h5")
    awkward = keras_source(with_awkward_origins(model), "weights.h5")
    assert r'"two\nraise SystemExit"' in awkward.partition("def build_model")[2]
    assert ast.dump(ast.parse(awkward)) == ast.dump(ast.parse(plain))
    Path("model.py").write_text(awkward, encoding="utf-8")
    assert runpy.run_path("model.py")["CLASS_NAMES"] == AWKWARD_NAMES


def test_ruff_finds_nothing_to_change():
    models = {
        "all": with_awkward_origins(every_layer()),
        "stock": network({"type": "flatten"}),
        "tanh_alone": network({"type": "flatten", "activation": "scaled_tanh"}),
    }
    for name, model in models.items():
        Path(f"{name}.py").write_text(keras_source(model, "weights.h5"), encoding="utf-8")
    for check in "format --diff", "format --diff --line-length=100", "check --select=F,I":
        done = run_process([sys.executable, "-m", "ruff", *check.split(), "--isolated"])
        assert done.returncode == 0, done.stdout


def test_it_has_the_old_names_and_only_the_arguments_that_matter(cli):
    cli("export", "--checkpoint=pretrained", "--format=python")
    source = Path("lenet5/model.py").read_text()
    assert (
        "        # Gives 120\n"
        '        #   kernel 784x120: "Variable_4"\n'
        '        #   bias 120: "Variable_5"\n'
        '        layers.Dense(120, activation="relu", name="fc1", **FLOAT32),\n'
    ) in source
    assert not any(word in source for word in ("strides", "use_bias", "ops", "tf_lenet"))
