"""`summary`: a network's layer table."""

import math
from collections.abc import Mapping
from typing import Any

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Conv, Dropout, Layer, Pool, pair, show_shape
from tf_lenet.text_tables import table

FLOAT_BYTES = 4


def summarise(architecture: Architecture, origins: Mapping[str, str]) -> dict[str, Any]:
    """Multiply-adds and output sizes are for one example. `origins` are a `Model`'s."""
    layers: list[dict[str, Any]] = [
        {
            "name": shaped.layer.name,
            "type": shaped.layer.type,
            "activation": shaped.layer.activation,
            **_settings(shaped.layer),
            "original_name": origins.get(shaped.layer.name),
            "original_weights": [origins[w.name] for w in shaped.weights if w.name in origins],
            "input_shape": shaped.input_shape,
            "output_shape": shaped.output_shape,
            "parameters": shaped.parameters,
            "multiply_adds": shaped.multiply_adds,
            "weight_bytes": FLOAT_BYTES * sum(math.prod(w.shape) for w in shaped.weights),
            "output_bytes": FLOAT_BYTES * math.prod(shaped.output_shape),
        }
        for shaped in architecture.shaped_layers
    ]
    totals = ("parameters", "multiply_adds", "weight_bytes", "output_bytes")
    return {key: sum(layer[key] for layer in layers) for key in totals} | {"layers": layers}


def settings_text(layer: dict[str, Any]) -> str:
    """For one of a summary's layers, such as "5x5, stride 1, same, relu"."""
    words = [f"rate {layer['dropout_rate']:g}"] if layer["dropout_rate"] is not None else []
    if layer["kernel"]:
        stride = show_shape(tuple(dict.fromkeys(layer["stride"])))  # 2, rather than 2x2.
        words += [show_shape(layer["kernel"]), f"stride {stride}", layer["padding"]]
    return ", ".join([*words, layer["activation"]]).removesuffix("none").rstrip(", ")


def as_text(result: dict[str, Any]) -> str:
    def counts(row: dict[str, Any]) -> list[str]:
        sizes = [f"{row[key] / 1000:,.1f}" for key in ("weight_bytes", "output_bytes")]
        return [f"{row['parameters']:,}", f"{row['multiply_adds']:,}", *sizes]

    def origin(layer: dict[str, Any]) -> str:
        weights = f" ({', '.join(layer['original_weights'])})" if layer["original_weights"] else ""
        return (layer["original_name"] or "") + weights

    layers = result["layers"]
    rows = [
        [
            *(layer["name"], origin(layer), layer["type"], settings_text(layer)),
            *map(show_shape, (layer["input_shape"], layer["output_shape"])),
            *counts(layer),
        ]
        for layer in layers
    ]
    header = ["Layer", "Originally", "Type", "Settings", "Input", "Output"]
    header += ["Parameters", "Multiply-adds", "Weights kB", "Output kB"]
    lines = [header, *rows, ["Total", *[""] * 5, *counts(result)]]
    if any(map(origin, layers)):
        return table(lines[0], lines[1:], left=4)
    header, *rows = ([name, *rest] for name, _, *rest in lines)
    return table(header, rows, left=3)


def _settings(layer: Layer) -> dict[str, Any]:
    """None where the layer has no such setting."""
    settings: dict[str, Any] = dict.fromkeys(["kernel", "stride", "padding", "dropout_rate"])
    if isinstance(layer, Conv):
        settings |= {
            "kernel": pair(layer.kernel),
            "stride": pair(layer.stride),
            "padding": layer.padding,
        }
    elif isinstance(layer, Pool):
        settings |= {"kernel": pair(layer.size), "stride": layer.step, "padding": layer.padding}
    elif isinstance(layer, Dropout):
        settings["dropout_rate"] = round(1 - layer.keep_prob, 6)
    return settings
