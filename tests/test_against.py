"""`parity --against`: correct ports of every build pass, and each planted mistake is named."""

import keras
import msgspec
import numpy as np
import pytest
from helpers import REFERENCE, mnist

import tf_lenet
from tf_lenet.cli.port_table import port_table
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Layer
from tf_lenet.errors import LenetError
from tf_lenet.parity.against import against
from tf_lenet.parity.feeding import Network

LAYERS = {
    "conv": {"type": "conv", "filters": 3, "kernel": 3, "padding": "same"},
    "norm": {"type": "batch_norm", "activation": "relu"},
    "pool": {"type": "max_pool"},
    "conv2": {"type": "conv", "filters": 4, "kernel": 3, "activation": "relu"},
    "flatten": {"type": "flatten"},
    "fc": {"type": "dense", "units": 6, "activation": "tanh"},
    "drop": {"type": "dropout"},
    "out": {"type": "dense"},
}


def build(layers, weights, side=10, classes=5, channels=1):
    """Weights that are not given, or do not fit, are random."""
    made = [msgspec.convert({"name": name} | layer, Layer) for name, layer in layers.items()]
    architecture = Architecture.build(made, (side, side, channels), classes)
    random, own = np.random.default_rng(0), {}
    for name, shape, role, *_ in architecture.weights:
        fresh = random.uniform(0.1 if role in ("variance", "scale") else -0.5, 0.5, shape)
        fits = name in weights and weights[name].shape == shape
        own[name] = (weights[name] if fits else fresh).astype(np.float32)
    return Network(architecture, own, {name: f"my_{name}" for name in layers})


ORIGINAL = build(LAYERS, {})
W = ORIGINAL.weights


def port(weights=None, side=10, classes=5, **changes):
    """A change is None to drop a layer, or its new settings; `after` or `before` adds layers."""
    layers = {}
    for name, layer in LAYERS.items():
        if (change := changes.get(name, {})) is not None:
            own = {key: value for key, value in change.items() if key not in ("before", "after")}
            layers |= change.get("before", {}) | {name: layer | own} | change.get("after", {})
    return build(layers, W | (weights or {}), side, classes)


def act(name):
    return {"act": {"type": "activation", "activation": name}}


def padded(size):
    return {"before": {"zeros": {"type": "pad", "size": size}}, "padding": "valid"}


def scaled(scale, offset=0):
    return {"before": {"pixels": {"type": "rescale", "scale": scale, "offset": offset}}}


FACTOR = W["scale_norm"] / np.sqrt(W["variance_norm"] + 1e-3)
FOLDED = {
    "w_conv": W["w_conv"] * FACTOR,
    "b_conv": (W["b_conv"] - W["mean_norm"]) * FACTOR + W["shift_norm"],
}
FOLD = {"conv": {"activation": "relu"}, "norm": None}
LATE_RELU = {"norm": {"activation": "none"}, "pool": {"after": act("relu")}}
AVERAGE = {"type": "average_pool"}
CHANNELS_FIRST = W["w_fc"].reshape(3, 3, 4, 6).transpose(2, 0, 1, 3).reshape(36, 6)
WHOLE_MAP = {"whole": {"type": "conv", "filters": 6, "kernel": 3, "activation": "tanh"}}

# The weights and the changes of each.
CORRECT = {
    "relu after pooling": ({}, LATE_RELU),
    "folded": (FOLDED, FOLD),
    "padding apart": ({}, {"conv": padded(12)}),
    "bias apart": (
        {"scale_add": np.ones(3), "shift_add": W["b_conv"]},
        {"conv": {"bias": False, "after": {"add": {"type": "scale_shift"}}}},
    ),
    "convolution for dense": (
        {"w_whole": W["w_fc"].reshape(3, 3, 4, 6), "b_whole": W["b_fc"]},
        {"conv2": {"after": WHOLE_MAP}, "fc": None},
    ),
    "maps in another order": (
        {
            "w_conv2": W["w_conv2"][..., ::-1],
            "b_conv2": W["b_conv2"][::-1],
            "w_fc": W["w_fc"].reshape(9, 4, 6)[:, ::-1].reshape(36, 6),
        },
        {},
    ),
}


@pytest.mark.parametrize("style", CORRECT)
def test_a_correct_port_passes_and_its_style_hides_no_later_mistake(style):
    weights, changes = CORRECT[style]
    result = against(ORIGINAL, port(weights, **changes))
    assert (result["ok"], result["first_difference"], result["notes"]) == (True, None, [])
    wrong = against(ORIGINAL, port(weights | {"b_out": W["b_out"] + 0.01}, **changes))
    assert wrong["first_difference"]["layer"] == "my_out"


@pytest.mark.parametrize(
    ("layer", "cause", "weights", "changes"),
    [
        ("conv2", "padding", {}, {"conv2": {"padding": "same"}}),
        ("zeros", "padding", {}, {"conv": padded(14)}),
        ("conv2", "stride", {}, {"conv2": {"stride": 2}}),
        ("pool", "pooling kind", {}, LATE_RELU | {"pool": AVERAGE | LATE_RELU["pool"]}),
        ("pool", "pooling size", {}, {"pool": {"size": 3}}),
        ("conv2", "activation", {}, {"conv2": {"activation": "none"}}),
        ("conv2", "activation", {}, {"conv2": {"activation": "relu6"}}),
        ("act", "activation", {}, {"out": {"after": act("relu")}}),
        ("fc", "flatten order", {"w_fc": CHANNELS_FIRST}, {}),
        ("norm", "epsilon", {}, {"norm": {"epsilon": 1e-4}}),
        ("conv", "transposed kernel", FOLDED | {"w_conv": FOLDED["w_conv"].swapaxes(0, 1)}, FOLD),
        ("out", "transposed kernel", {"w_out": W["w_out"].T.reshape(6, 5)}, {}),
        ("conv2", "flipped kernel", {"w_conv2": W["w_conv2"][::-1, ::-1]}, {}),
        ("pixels", "pixel scaling", {}, {"conv": scaled(2, -1)}),
        ("conv2", "weights", {"w_conv2": W["w_conv2"] ** 2}, {}),
        ("fc", "bias", {}, {"fc": {"bias": False}}),
        ("fc", "layer size", {}, {"fc": {"units": 7}}),
        ("out", "number of classes", {}, {"classes": 7}),
        ("conv", "missing layer", {}, FOLD),
        ("conv", "order of layers", {}, FOLD | {"norm": {"activation": "none"}}),
    ],
)  # fmt: skip
def test_a_mistake_is_named(layer, cause, weights, changes):
    result = against(ORIGINAL, port(weights, **changes))
    found = result["first_difference"]
    assert (result["ok"], found["layer"], found["cause"]) == (False, f"my_{layer}", cause)


def test_of_two_mistakes_the_first_is_named_and_is_not_called_the_only_one():
    first = {"pool": AVERAGE}
    assert against(ORIGINAL, port(**first))["first_difference"]["only"]
    found = against(ORIGINAL, port({"w_fc": CHANNELS_FIRST}, **first))["first_difference"]
    assert (found["layer"], found["only"]) == ("my_pool", False)


def test_an_epsilon_below_our_least_is_still_told():
    weights = {"variance_norm": W["variance_norm"] - 1e-5}  # As 1e-5 is read.
    found = against(port(weights, norm={"epsilon": 2e-5}), ORIGINAL)["first_difference"]
    assert found["detail"] == "it has epsilon 0.001, where the original has 1e-05"
    assert found["only"]


def test_no_cause_is_named_without_evidence():
    extra = {"more": {"type": "dense", "units": 5}}
    found = against(ORIGINAL, port(out={"after": extra}))["first_difference"]
    assert (found["layer"], found["cause"]) == ("my_more", None)
    flat = build({name: LAYERS[name] for name in ("flatten", "out")}, {})
    found = against(ORIGINAL, flat)["first_difference"]
    assert (found["layer"], found["cause"]) == ("my_out", None)
    found = against(ORIGINAL, build(LAYERS, W, channels=3))["first_difference"]
    assert found["cause"] == "input shape"


def test_another_dropout_rate_is_only_a_note():
    result = against(ORIGINAL, port(drop={"keep_prob": 0.25}))
    assert result["ok"]
    assert "keeps 0.25 in the port and 0.5 in the original" in result["notes"][0]


def test_the_larger_model_is_given_padded_images():
    larger = port(side=12, conv={"padding": "valid"})
    images = mnist().test_images[:20, 10:18, 10:18]
    for pair in (ORIGINAL, larger), (larger, ORIGINAL):
        result = against(*pair, images)
        assert result["ok"]
        assert "takes 12x12x1, so its input is padded" in result["notes"][0]
        assert result["checks"][-2]["name"] == "test set logits"
    assert against(ORIGINAL, larger, mnist().test_images)["checks"][-2]["name"] == "noise logits"


def test_pixels_go_to_whichever_model_lacks_the_scaling():
    takes_bytes, signed = port(conv=scaled(1 / 255)), port(conv=scaled(2, -1))
    assert 'pixels="0..255"' in against(ORIGINAL, takes_bytes)["notes"][0]
    for other, pixels, given in [
        (takes_bytes, "0..255", ["port"]),
        (signed, "-1..1", ["original"]),
        (ORIGINAL, "-1..1", ["original", "port"]),
    ]:
        result = against(ORIGINAL, other, pixels=pixels)
        assert result["ok"]
        assert result["notes"] == [f"The {role} is given pixels {pixels}." for role in given]
    run = Network(ORIGINAL.architecture, W, is_run=True)
    assert not against(run, ORIGINAL, pixels="-1..1")["ok"]
    with pytest.raises(LenetError, match="Both have run records"):
        against(run, run, pixels="-1..1")


def write_blog_port(path, pooling):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Conv2D(6, 5, padding="same"),
            layers.MaxPooling2D(),
            layers.ReLU(),
            layers.Conv2D(16, 5, padding="same", activation="relu"),
            pooling(2, name="shrink"),
            layers.Flatten(),
            layers.Dense(120, "relu"),
            layers.Dense(84, "relu"),
            layers.Dense(10, "softmax"),
        ]
    )
    model.set_weights(list(tf_lenet.load("pretrained").weights.values()))
    model.save(path)


def test_the_command_checks_a_keras_port(cli):
    flags = ["parity", "--checkpoint=pretrained"]
    write_blog_port("right.keras", keras.layers.MaxPooling2D)
    assert "The port agrees" in cli(*flags, "--against=right.keras").out
    write_blog_port("wrong.keras", keras.layers.AveragePooling2D)
    out = cli(*flags, "--against=wrong.keras", "--dataset=none", status=1).out
    assert "first at its layer shrink.\nLikely cause: pooling kind" in out


def test_the_command_gives_json(cli):
    flags = [f"--checkpoint={REFERENCE}", "--against=pretrained", "--dataset=none", "--json"]
    result = cli("parity", *flags, status=1).json
    assert (result["ok"], result["checks"][-1]["ok"]) == (False, False)
    assert [result["first_difference"][key] for key in ("layer", "cause")] == ["conv1", "weights"]


def test_a_strangers_layer_name_cannot_reverse_the_verdict():
    name = "conv\u202e1"
    check = {"name": name, "difference": 1, "tolerance": 0, "ok": False}
    difference = {"layer": name, "cause": None}
    text = port_table({"checks": [check], "first_difference": difference, "notes": []})
    assert text.isascii()
    assert text.count(ascii(name)) == 2
