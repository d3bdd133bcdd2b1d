"""Keras files and live models, read into our layers and held to what Keras makes of them."""

import json
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from keras import layers as L

from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.errors import LenetError
from tf_lenet.importers.keras_models.reading import read_file, read_live
from tf_lenet.twin.model import build_model, build_twin
from tf_lenet.v1.engine import V1Engine

FIXTURES = Path(__file__).parent / "fixtures" / "keras_models"
PLAIN = FIXTURES / "tf_1_15-plain.h5"


def engine(imported):
    return V1Engine(imported.architecture, imported.weights, "cpu")


def assert_proven(imported):
    shape = (4, *imported.architecture.input_shape)
    images = np.random.default_rng(0).uniform(-4, 8, shape).astype("f4")
    ours = engine(imported)
    score = ours.probabilities if imported.original.gives_probabilities else ours.logits
    theirs = imported.original.run(images)
    assert np.abs(score(images) - theirs).max() < 2e-5 * max(1, np.abs(theirs).max())


def chain(shape, *chained):
    model = keras.Sequential([keras.Input(shape), *chained])
    random = np.random.default_rng(0)
    for w in model.weights:
        w.assign(random.uniform(0.2, 1, w.shape) if w.ndim < 2 else random.normal(0, 0.3, w.shape))
    for layer in chained:
        if isinstance(layer, L.Normalization):
            layer.finalize_state()  # It computes with a copy of its variables.
    return model


def saved(model, name):
    model.save(name)
    return Path(name)


def edited(change, source=PLAIN):
    """A copy of an .h5 file, after `change` has had the open file and its layers' entries."""
    path = Path(shutil.copyfile(source, "edited.h5"))
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        change(file, config["config"]["layers"])
        if "model_config" in file.attrs:
            file.attrs["model_config"] = json.dumps(config)
    return path


@pytest.mark.parametrize(
    "path", sorted([*FIXTURES.glob("*.h5"), *FIXTURES.glob("*.keras")]), ids=lambda p: p.name
)
def test_old_files_give_what_their_own_keras_gave(path):
    recorded, imported = np.load(path.with_suffix(".npz")), read_file(path)
    ours = engine(imported).probabilities(recorded["images"])
    np.testing.assert_allclose(np.log(ours), np.log(recorded["probabilities"]), atol=1e-4)
    assert not imported.original.gives_probabilities
    assert_proven(imported)


def test_settings_and_names_are_kept():
    imported = read_file(PLAIN)
    ours = {layer.name: layer for layer in imported.architecture.layers}
    assert ours["dropout1"].keep_prob == 0.75
    assert ours["norm1"].momentum == 0.8
    assert ours["leaky_relu1"].slope == 0.1
    assert imported.origins["fc2"] == "dense_1"
    assert imported.origins["variance_norm1"] == "batch_normalization/moving_variance"
    assert "gaussian_noise (GaussianNoise)" in imported.notes[0]


def test_the_description_says_what_the_proof_rests_on():
    old = read_file(FIXTURES / "keras_2_0-plain.h5").original.description
    assert "cannot run the original, so the proof rests on our reading" in old


MODELS = {
    "preprocessing": lambda: chain(
        (6, 5, 3),
        L.RandomFlip(),
        L.Rescaling(0.5, -1),
        L.Rescaling([1, 2, 3]),
        L.Normalization(),
        L.Normalization(axis=None, mean=0.5, variance=2.0),
        L.Dense(4, activation="leaky_relu"),
        L.SpatialDropout2D(0.5),
        L.GlobalMaxPooling2D(keepdims=True),
        L.Conv2D(3, 1, activation="softmax"),
        L.Flatten(),
    ),
    "permuted": lambda: chain(
        (2, 6, 5),
        L.Permute((2, 3, 1)),
        keras.Sequential([L.Conv2D(3, 2), L.ELU(), L.Conv2D(2, 2, activation=L.LeakyReLU(0.4))]),
        L.Permute((3, 2, 1)),
        L.Reshape((-1,)),
        L.BatchNormalization(),
        L.Dense(3, activation="log_softmax"),
    ),
    "no_maps": lambda: chain((6, 5), L.Flatten(), L.Dense(4), L.ReLU(6), L.Dense(3, "sigmoid")),
}


@pytest.mark.parametrize("form", ["live", "model.keras", "model.h5"])
@pytest.mark.parametrize("name", MODELS)
def test_todays_models(name, form):
    model = MODELS[name]()
    imported = read_live(model) if form == "live" else read_file(saved(model, form))
    assert_proven(imported)
    if form == "live":
        assert imported.original.description == "the Keras model itself"
    elif form == "model.keras":
        assert imported.original.description == "the file as today's Keras runs it"


def test_our_own_twins_come_back():
    imported = read_file(saved(build_twin("lecun1998"), "twin.keras").rename("named.h5"))
    assert imported.original.description == "the file as today's Keras runs it"
    assert_proven(imported)
    ours = [layers.ScaleShift(name="a"), layers.Flatten(name="b"), layers.Dense(name="c")]
    architecture = Architecture.build(ours, (2, 2, 3), 4)
    random = np.random.default_rng(0)
    weights = {w.name: random.normal(size=w.shape) for w in architecture.weights}
    imported = read_live(build_model(architecture, weights))
    assert imported.architecture.layers[0] == layers.ScaleShift(name="scale_shift1")
    assert_proven(imported)


def test_the_weights_are_found_as_keras_2_13_placed_them_on_windows():
    model = chain((4,), L.Dense(4), L.Dense(3))
    with h5py.File("weights.h5", "w") as file:
        for group, layer in zip(["dense", "dense_2"], model.layers, strict=True):
            for index, array in enumerate(layer.get_weights()):
                file[f"_layer_checkpoint_dependencies\\{group}/vars/{index}"] = array
    with zipfile.ZipFile("old.keras", "w") as archive:
        archive.writestr("config.json", model.to_json())
        archive.write("weights.h5", "model.weights.h5")
    assert np.array_equal(read_file(Path("old.keras")).weights["w_fc2"], model.get_weights()[2])


def test_a_model_of_16_bits_is_proven_in_32():
    imported = read_live(chain((4,), L.Dense(3, dtype="mixed_float16")))
    assert "16 bits" in imported.original.description
    assert_proven(imported)


class Dense(L.Dense):
    """A custom layer under a stock name."""


class Subclassed(keras.Model):
    def call(self, x):
        return x


def functional(connect):
    x = keras.Input((4,))
    return keras.Model(x, connect(x))


def twice(x):
    layer = L.Dense(4)
    return layer(layer(x))


REFUSED = {
    "x is a Lambda": lambda: chain((4,), L.Lambda(lambda x: x, name="x")),
    "custom class, Dense": lambda: chain((4,), Dense(3)),
    "subclassed model, Subclassed": Subclassed,
    "joins branches": lambda: functional(lambda x: L.Add()([x, L.Dense(4)(x)])),
    "2 outputs": lambda: functional(lambda x: [L.Dense(4)(x), L.Dense(4)(x)]),
    "used 2 times": lambda: functional(twice),
    "Softmax as a bare op": lambda: functional(keras.ops.softmax),
    "fixed in training mode": lambda: functional(lambda x: L.Dropout(0.5)(x, training=True)),
    "LayerNormalization, which we lack": lambda: chain((4,), L.LayerNormalization()),
    "activation hard_sigmoid": lambda: chain((4,), L.Dense(3, "hard_sigmoid")),
    "custom activation, twice": lambda: keras.Sequential([L.Activation(twice)]),
    "dilation_rate": lambda: chain((6, 6, 1), L.Conv2D(2, 2, dilation_rate=2)),
    "stops at 4": lambda: chain((4,), L.ReLU(4)),
    "alpha=0.5": lambda: chain((4,), L.ELU(0.5)),
    "softmax before": lambda: chain((4,), L.Softmax(), L.Dense(3)),
    "softmax over a part": lambda: chain((2, 2, 3), L.Softmax(), L.Flatten()),
    "keeps the maps centred": lambda: chain((4, 4, 1), L.ZeroPadding2D(((2, 0), (0, 0)))),
    "rearranged": lambda: chain((4, 4, 1), L.Permute((2, 1, 3)), L.Conv2D(2, 2)),
    "along axis 1": lambda: chain((4, 4, 4), L.BatchNormalization(axis=1)),
    "leaves the size of its input open": lambda: chain((None, None, 1), L.Conv2D(2, 2)),
    "does not state the size": lambda: keras.Sequential([L.Dense(3)]),
    "4x4x2 values, not one for each": lambda: chain((4, 4, 1), L.Conv2D(2, 1)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_give_the_true_reason(reason, monkeypatch):
    model = REFUSED[reason]()
    with pytest.raises(LenetError, match=reason):
        read_live(model)
    path = saved(model, "model.keras")
    monkeypatch.setattr(keras.saving, "load_model", lambda *_, **__: pytest.fail("Keras saw it."))
    with pytest.raises(LenetError, match=reason):
        read_file(path)


KERNEL = "model_weights/dense/dense/kernel:0"


def with_kernel(make):
    def change(file, _):
        del file[KERNEL]
        make(file)

    return change


def virtual(file):
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (4,))
    file.create_virtual_dataset(KERNEL, layout)


EDITS = {
    "is a Lambda": lambda _, entries: entries[3].update(class_name="Lambda"),
    "TFOpLambda": lambda _, entries: entries[3].update(class_name="TFOpLambda"),
    "only weights": lambda file, _: file.attrs.pop("model_config"),
    "Keras 1.2.2": lambda file, _: file.attrs.update(keras_version="1.2.2"),
    "padding of theano": lambda file, _: file.attrs.update(backend="theano"),
    "needs 2 arrays": with_kernel(lambda _: None),
    "array of 2x2 where": with_kernel(lambda f: f.create_dataset(KERNEL, (2, 2), "f4")),
    "weights; the limit": with_kernel(lambda f: f.create_dataset(KERNEL, (8000, 8000), "f4")),
    "bytes; the limit": lambda file, _: file.create_dataset("unused", (10**6, 10**6), "f4"),
    "link to": with_kernel(lambda f: f.update({KERNEL: h5py.ExternalLink("other.h5", "x")})),
    "in another file": with_kernel(lambda f: f.create_dataset(KERNEL, 4, "f4", external="other")),
    "open no other": with_kernel(virtual),
}


@pytest.mark.parametrize("reason", EDITS)
def test_files_that_are_refused(reason):
    with pytest.raises(LenetError, match=reason):
        read_file(edited(EDITS[reason]))


def test_keras_is_not_given_a_file_that_names_other_code(monkeypatch):
    monkeypatch.setattr(keras.saving, "load_model", lambda *_, **__: pytest.fail("Keras saw it."))
    own = {"class_name": "MyInitializer", "config": {}}
    imported = read_file(edited(lambda _, e: e[1]["config"].update(kernel_initializer=own)))
    assert "we do not let Keras load" in imported.original.description
    assert_proven(imported)


@pytest.mark.parametrize("name", ["tf_1_15-plain.h5", "tf_keras-nested.keras"])
def test_a_file_that_is_cut_short_is_damaged(name):
    Path(name).write_bytes((FIXTURES / name).read_bytes()[:5000])
    with pytest.raises(LenetError, match="it is damaged"):
        read_file(Path(name))
