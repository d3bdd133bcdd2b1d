"""`summary`: a network's layer table."""

import math
from typing import Any

from tf_lenet.descriptions.architecture import Architecture

FLOAT_BYTES = 4


def summarise(architecture: Architecture) -> dict[str, Any]:
    """Multiply-adds and output sizes are for one example."""
    layers: list[dict[str, Any]] = [
        {
            "name": shaped.layer.name,
            "type": shaped.layer.type,
            "activation": shaped.layer.activation,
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
