"""The text of model.py: the twin's own calls of Keras's layers, written out."""

import inspect
import re
from functools import partial
from typing import Any

import keras

from tf_lenet.checkpoints.saver import saved_names
from tf_lenet.descriptions.architecture import ShapedLayer
from tf_lenet.descriptions.layers import ScaleShift, show_shape
from tf_lenet.export.literals import INDENT, Call, Code, lines, literal, quoted
from tf_lenet.export.trained import Trained
from tf_lenet.maths import lecun
from tf_lenet.twin import lecun_layers
from tf_lenet.twin.model import SOFTMAX, keras_layers

TEMPLATE = '''\
"""A trained image classifier in Keras 3.

    probabilities = load_model().predict(images)
    answers = [CLASS_NAMES[index] for index in probabilities.argmax(axis=1)]

`images` are float32 [N, {sizes}]: height, width and channels.
{pixels}
"""

{imports}

{class_names}
WEIGHTS = Path(__file__).resolve().with_name({weights_file})

# Every layer is given one of these, because keras.json can change both defaults.
FLOAT32 = {{"dtype": "float32"}}
CHANNELS_LAST = {{"data_format": "channels_last", **FLOAT32}}
{definitions}

def build_model() -> keras.Sequential:
    """The network, untrained. The names in quotes in its comments are the old ones."""
    chain = [
{chain}
    ]
    model = keras.Sequential(chain)
    model.dtype_policy = "float32"  # The model casts its input before any layer does.
    return model


def load_model() -> keras.Sequential:
    """The network, with the trained weights that lie beside this file."""
    model = build_model()
    model.load_weights(WEIGHTS)
    return model
'''
IN_UNIT_RANGE = "Pixels lie in 0..1. Any further scaling or padding is done by the layers."
AS_THE_ORIGINAL = "Scale their pixels just as for the model that this was made from."

# Most of these serve the parts that Keras lacks, which are copied from the twin if they are needed.
IMPORTS = [
    {
        "import": ["math"],
        "from collections.abc import": ["Callable", "Sequence"],
        "from pathlib import": ["Path"],
        "from typing import": ["Any"],
    },
    {
        "import": ["keras"],
        "import numpy as": ["np"],
        "from keras import": ["KerasTensor", "layers", "ops"],
    },
]
LECUN_TEMPLATE = """
# Keras lacks these parts of "the paper": LeCun, Bottou, Bengio and Haffner (1998),
# "Gradient-Based Learning Applied to Document Recognition".
# fmt: off
Array, Shape = np.ndarray, tuple[int, ...]
registered = keras.saving.register_keras_serializable(package="lenet5")


{parts}
# fmt: on
"""
PAIRS = "kernel_size", "pool_size", "strides"  # Keras takes one number for two equal ones.


def keras_source(model: Trained, weights_file: str) -> str:
    architecture = model.architecture
    origins = saved_names(architecture, model.record.settings) if model.record else model.origins
    shape = architecture.input_shape
    chain = [f'{INDENT * 2}keras.Input({shape}, name="input-images", **FLOAT32),']
    calls = []
    for shaped in architecture.shaped_layers:
        chain += [f"{INDENT * 2}# {comment}" for comment in _comments(shaped, origins)]
        for call in keras_layers(shaped):
            chain += lines(_written(call), 2, after=",")
            calls.append(call)
    chain += lines(_written(SOFTMAX), 2, after=",")

    definitions = _definitions(calls)
    return TEMPLATE.format(
        sizes=", ".join(map(str, shape)),
        pixels=AS_THE_ORIGINAL if model.takes_raw_values else IN_UNIT_RANGE,
        imports=_imports(f"Path keras layers {definitions}"),
        class_names="\n".join(lines(list(model.data.class_names), before="CLASS_NAMES = ")),
        weights_file=literal(weights_file),
        definitions=definitions,
        chain="\n".join(chain),
    )


def _imports(code: str) -> str:
    """IMPORTS, without the names that `code` does not use."""
    words, text = set(re.findall(r"\w+", code)), ""
    for group in IMPORTS:
        for start, names in group.items():
            if used := [name for name in names if name in words]:
                text += f"{start} {', '.join(used)}\n"
        text += "\n"
    return text.rstrip()


def _comments(shaped: ShapedLayer, origins: dict[str, str]) -> list[str]:
    """The old names are a stranger's text, so they are quoted even in a comment."""
    layer = shaped.layer
    about = f"Gives {show_shape(shaped.output_shape)}"
    if isinstance(layer, ScaleShift):
        about += ", each channel scaled and shifted"
    if layer.name in origins:
        about += f"; was {quoted(origins[layer.name])}"
    comments = [about]
    for weight in shaped.weights:
        if weight.name in origins:
            part = "kernel" if weight.role in ("conv", "dense") else weight.role
            comments.append(f"  {part} {show_shape(weight.shape)}: {quoted(origins[weight.name])}")
    return comments


def _written(call: partial[keras.Layer]) -> Call:
    """The call, with only those arguments that change something."""
    kind: Any = call.func
    defaults: dict[str, Any] = {"trainable": True}
    for parent in reversed(kind.__mro__):
        parameters = inspect.signature(parent.__init__).parameters
        defaults |= {name: parameter.default for name, parameter in parameters.items()}
    defaults.pop("pool_size", None)  # A reader wants to see it, even where it is the default.

    arguments = [("", _shortened("", value)) for value in call.args]
    for name, value in call.keywords.items():
        value = _shortened(name, value)
        if name not in ("dtype", "data_format") and value != _shortened(name, defaults.get(name)):
            arguments.append((f"{name}=", value))
    arguments.append(("**", Code("CHANNELS_LAST" if "data_format" in call.keywords else "FLOAT32")))
    return Call(kind.__name__ if _is_ours(kind) else f"layers.{kind.__name__}", arguments)


def _shortened(name: str, value: Any) -> Any:
    if inspect.isfunction(value):
        return Code(value.__name__)
    if name in PAIRS and isinstance(value, tuple) and value[0] == value[1]:
        return value[0]
    return value


def _is_ours(part: Any) -> bool:
    return getattr(part, "__module__", None) == lecun_layers.__name__


def _definitions(calls: list[partial[keras.Layer]]) -> str:
    """The source of each class or function of ours that the calls need."""
    used = [part for call in calls for part in (call.func, *call.args, *call.keywords.values())]
    ours = dict.fromkeys(filter(_is_ours, used))
    parts = [inspect.getsource(part) for part in ours]
    if lecun_layers.SparseConv2D in ours:
        parts.append(inspect.getsource(lecun.full_kernel))
    if lecun_layers.DigitDistances in ours:
        parts += [f'_DIGITS = """{lecun._DIGITS}"""\n', inspect.getsource(lecun.digit_bitmaps)]
    return LECUN_TEMPLATE.format(parts="\n\n".join(parts).rstrip()) if parts else ""
