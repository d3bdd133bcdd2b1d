"""`summary`: a network's layer table."""

import math
from collections.abc import Mapping
from typing import Any

from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.layers import Conv, Dropout, Layer, Pool, pair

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
