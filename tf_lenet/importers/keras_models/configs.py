"""From the JSON that describes a Keras model to a plain chain of layers. Nothing is built here."""

import collections
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tf_lenet.arrays import Array
from tf_lenet.descriptions.architecture import MAX_LAYERS
from tf_lenet.descriptions.layers import Shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.keras_models import kinds

Json = dict[str, Any]
STOCK_PACKAGES = ("keras", "tf_keras", "tensorflow")
# Settings that we lack, with the values at which they have no effect.
IDLE_VALUES = {
    "dilation_rate": (1, [1, 1]),
    "groups": (1,),
    "renorm": (False,),
    "lora_rank": (0,),
    "quantization_config": (),
    "threshold": (0,),
}


class Step(NamedTuple):
    """Where a layer stands in the model that holds it. Formats find its weights by either."""

    name: str
    class_name: str
    rank: int  # How many of its class come before it.


@dataclass
class KerasLayer:
    kind: str
    name: str
    settings: Json
    place: tuple[Step, ...] = ()  # From the outermost model inwards.
    # By Keras's short name, each variable's values and its full name.
    variables: dict[str, tuple[Array, str]] = field(default_factory=dict)

    @property
    def variable_names(self) -> list[str]:
        return kinds.variable_names(self.kind, self.settings)

    @property
    def channels_first(self) -> bool:
        # A Flatten with no data_format is from before Keras 2.1.6, and never moved the channels.
        return self.settings.get("data_format") == "channels_first"

    @property
    def dtype(self) -> str:
        dtype = self.settings.get("dtype") or "float32"
        return str(dtype if isinstance(dtype, str) else dtype["config"].get("name", "quantized"))

    def refusal(self, reason: str) -> LenetError:
        return LenetError(f"its layer {self.name} {reason}")


@dataclass
class Chain:
    config: Json  # Just as it was saved, which is how Keras would see it.
    input_shape: Shape  # Of one example, as Keras takes it.
    takes_whole_numbers: bool
    layers: list[KerasLayer]
    backend: str = "tensorflow"

    @property
    def weighted(self) -> list[KerasLayer]:
        return [layer for layer in self.layers if layer.variable_names]


def read_chain(text: str | bytes) -> Chain:
    try:
        config = json.loads(text, object_hook=_unwrapped)
    except ValueError as error:
        raise LenetError(f"its description of the model is damaged ({error})") from None
    if config["class_name"] not in kinds.MODELS or not _is_stock(config):
        raise subclass_refusal(config["class_name"])
    layers = list(_layers(config, ()))
    if len(layers) > 2 * MAX_LAYERS:  # An activation is often a layer of Keras's, but not of ours.
        raise LenetError(f"it has {len(layers):,} layers; the limit is {MAX_LAYERS}")
    computing = [layer for layer in layers if layer.kind not in ("InputLayer", "Identity")]
    if not computing:
        raise LenetError("it has no layers")
    shape = _input_shape(config, layers[0])
    chain = Chain(json.loads(text), shape, "int" in layers[0].dtype, computing)
    for first, second in itertools.combinations(chain.weighted, 2):
        if [step.name for step in first.place] == [step.name for step in second.place]:
            raise first.refusal("is used twice, and our layers cannot share weights")
    return chain


def subclass_refusal(class_name: str) -> LenetError:
    return LenetError(
        f"it is a subclassed model, {class_name}, so only its own code says how its layers connect"
    )


def check_kind(class_name: str, name: str, stock: bool) -> str:
    """Returns today's name for the class, or refuses the layer."""
    kind = kinds.OLD_SPELLINGS.get(class_name, class_name).removeprefix("tf_lenet>")
    if kind in kinds.OURS or (stock and kind in kinds.KNOWN):
        return kind
    if kind == "Lambda":
        reason = "a Lambda, which holds code of its own, and we never run that"
    elif not stock:
        reason = f"of a custom class, {kind}, and we never run a model's own code"
    else:
        reason = f"of the class {kind}, which we lack"
    raise LenetError(f"its layer {name} is {reason}")


def nested_values(value: Any) -> Iterator[Any]:
    """The value and everything within it."""
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nested_values(item)


def _unwrapped(value: Json) -> Any:
    """Each version has its own way to put tuples and arrays into JSON."""
    if value.get("class_name") in ("__tuple__", "__numpy__", "__tensor__", "TensorShape"):
        return value["items"] if "items" in value else value["config"]["value"]
    return value["value"] if value.get("type") == "ndarray" else value


def _is_stock(entry: Json) -> bool:
    """An .h5 file names no modules, so there the name of the class is all that we have."""
    return str(entry.get("module", "keras")).partition(".")[0] in STOCK_PACKAGES


def _layers(model: Json, place: tuple[Step, ...]) -> Iterator[KerasLayer]:
    """With those of nested models in their place, and each activation as a layer of its own."""
    config = model["config"]
    entries = config if isinstance(config, list) else config["layers"]  # A list before Keras 2.2.3.
    if model["class_name"] != "Sequential":
        _check_connections(config)
    seen: collections.Counter[str] = collections.Counter()
    for entry in entries:
        class_name, settings = entry["class_name"], entry.get("config", {})
        name = entry.get("name") or (settings.get("name") if isinstance(settings, dict) else None)
        step = Step(str(name or class_name), class_name, seen[class_name])
        seen[class_name] += 1
        if class_name in kinds.MODELS and _is_stock(entry):
            yield from _layers(entry, (*place, step))
            continue
        layer = _layer(entry, step.name, (*place, step))
        if layer.kind != "Activation":
            yield layer
        if settings.get("activation") not in (None, "linear"):
            yield _activation(layer)


def _layer(entry: Json, name: str, place: tuple[Step, ...] = ()) -> KerasLayer:
    if ".ops" in str(entry.get("module")):  # Some of these share a name with a layer.
        raise LenetError(f"it applies {entry['class_name']} as a bare op; we read only layers")
    kind = check_kind(entry["class_name"], name, _is_stock(entry))
    layer = KerasLayer(kind, name, entry["config"], place)
    for key, idle in IDLE_VALUES.items():
        if (value := layer.settings.get(key)) is not None and value not in idle:
            raise layer.refusal(f"has {key}={value}, a setting that we lack")
    if layer.variable_names and "float" not in layer.dtype.partition("_from_")[0]:
        raise layer.refusal("is quantized, and we read only weights that are floats")
    return layer


def _activation(layer: KerasLayer) -> KerasLayer:
    activation = layer.settings["activation"]
    if isinstance(activation, dict):
        if activation["class_name"] in kinds.ACTIVATIONS - {"Activation"}:
            return _layer(activation, layer.name)
        name = activation["config"] if activation["class_name"] == "function" else None
        if not name or not (_is_stock(activation) or name == "tf_lenet>scaled_tanh"):
            raise layer.refusal(
                f"has a custom activation, {name or activation['class_name']},"
                " and we never run a model's own code"
            )
        activation = name
    # TensorFlow 2.0 saved tf.nn.softmax as softmax_v2.
    name = {"softmax_v2": "softmax", "log_softmax_v2": "log_softmax"}.get(activation, activation)
    return KerasLayer("Activation", layer.name, {"activation": name, "dtype": layer.dtype})


def _sources(connections: Any) -> list[str]:
    """Every version refers to a tensor as [layer's name, call, output], somewhere in here."""
    return [
        value[0]
        for value in nested_values(connections)
        if isinstance(value, list) and [type(item) for item in value[:3]] == [str, int, int]
    ]


def _check_connections(config: Json) -> None:
    for end in "input", "output":
        if len(names := _sources(config[f"{end}_layers"])) != 1:
            raise LenetError(
                f"it has {len(names)} {end}s ({', '.join(names)}), and we read only models with one"
            )
    entries = config["layers"]
    for entry in entries[1:]:
        calls, start = entry["inbound_nodes"], f"its layer {entry['name']}"
        if len(calls) > 1:
            raise LenetError(f"{start} is used {len(calls)} times, and we read only a plain chain")
        if len(names := _sources(calls)) > 1:
            raise LenetError(
                f"{start} joins branches ({', '.join(names)}), and we read only a plain chain"
            )
        if any(isinstance(v, dict) and v.get("training") for v in nested_values(calls)):
            raise LenetError(f"{start} is fixed in training mode, which ours cannot be")
    for before, entry in itertools.pairwise(entries):
        if _sources(entry["inbound_nodes"]) != [before["name"]]:
            raise LenetError(f"it branches before {entry['name']}, and we read only a plain chain")


def _input_shape(model: Json, first: KerasLayer) -> Shape:
    shape = (
        first.settings.get("batch_input_shape")
        or first.settings.get("batch_shape")
        or (isinstance(model["config"], dict) and model["config"].get("build_input_shape"))
        or (model.get("build_config") or {}).get("input_shape")
    )
    if not shape:
        raise LenetError("it does not state the size of its input")
    if None in shape[1:]:
        raise LenetError(f"it leaves the size of its input open, as {tuple(shape[1:])}")
    if not 2 <= len(shape) <= 4:
        raise LenetError(f"its input has {len(shape) - 1} axes, and an image has 1 to 3")
    return tuple(shape[1:])
