"""Reads the description and the arrays of a Keras model in memory, and leaves it as it is."""

import json
from typing import Any

from tf_lenet.errors import LenetError
from tf_lenet.importers.keras_models import configs, kinds
from tf_lenet.lazy import keras


def read_model(model: Any) -> configs.Chain:
    if not _is_plain_model(model):
        raise configs.subclass_refusal(type(model).__name__)
    _check_custom_layers(model)
    chain = configs.read_chain(json.dumps(keras.saving.serialize_keras_object(model)))
    for layer in chain.weighted:
        found = model
        for step in layer.place:
            found = found.get_layer(step.name)
        if not found.built:
            raise LenetError("it has not been built, so it has no weights yet")
        for short, variable in zip(layer.variable_names, found.weights, strict=True):
            layer.variables[short] = variable.numpy(), f"{layer.name}/{short}"
    return chain


def _is_stock(thing: Any) -> bool:
    return type(thing).__module__.partition(".")[0] in configs.STOCK_PACKAGES


def _is_plain_model(thing: Any) -> bool:
    return _is_stock(thing) and type(thing).__name__ in kinds.MODELS


def _check_custom_layers(model: Any) -> None:
    """First, because these are the ones that may not be able to describe themselves."""
    for layer in model.layers:
        if _is_plain_model(layer):
            _check_custom_layers(layer)
        elif not _is_stock(layer) or isinstance(layer, keras.layers.Lambda):
            configs.check_kind(type(layer).__name__, layer.name, _is_stock(layer))
