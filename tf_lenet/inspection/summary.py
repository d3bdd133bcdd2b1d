"""`summary`: a network's layer table."""

import logging
import math
from typing import Any

from tf_lenet.checkpoints.verifying import open_checkpoint
from tf_lenet.datasets import catalogue
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.training.data import load_data_for

FLOAT_BYTES = 4

log = logging.getLogger(__name__)


def of_recipe(source: str, dataset: str | None, data_dir: str | None) -> Architecture:
    recipe = load_recipe(source)
    if data_dir is None:
        info = catalogue.describe(dataset or recipe.dataset)
    else:
        info = load_data_for(recipe, dataset, data_dir).info
    return recipe.architecture(info.image_shape, info.classes)


def of_checkpoint(checkpoint: str) -> Architecture | None:
    """From the run record, without TensorFlow. None if there is no record."""
    saved = open_checkpoint(checkpoint)
    if saved.record is None:
        return None
    log.info("%s", saved.description)
    return saved.record.architecture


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
