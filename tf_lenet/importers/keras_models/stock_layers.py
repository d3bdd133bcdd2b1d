"""Today's Keras layers, given an old model's settings and arrays, for when Keras cannot open it.

Our translation is proven against this, so it takes nothing from there: Keras itself works out the
shapes, the padding and the order of a Flatten.
"""

from typing import Any

import numpy as np

from tf_lenet import twin
from tf_lenet.importers.keras_models import kinds
from tf_lenet.importers.keras_models.configs import Chain, KerasLayer
from tf_lenet.lazy import keras

# What bears on inference. Initialisers, regularisers and constraints could name code.
SETTINGS = {
    "alpha", "axis", "bias_axes", "center", "connections", "dims", "epsilon", "equation", "filters",
    "invert", "keepdims", "kernel_size", "max_value", "mean", "negative_slope", "offset",
    "output_shape", "padding", "pool_size", "scale", "strides", "target_shape", "units", "use_bias",
    "variance",
}  # fmt: skip


def build_stock_model(chain: Chain) -> Any:
    x = inputs = keras.Input(chain.input_shape, dtype="float32")
    for layer in chain.layers:
        if layer.kind in (*kinds.TRAINING_ONLY, "Dropout"):
            continue
        made = _stock_layer(layer)
        x = made(x)
        arrays = [array for array, _ in layer.variables.values()]
        if chain.backend == "theano" and layer.kind == "Conv2D":
            arrays[0] = np.flip(arrays[0], (0, 1))  # As Keras 2 did on loading such a file.
        made.set_weights(arrays)
        if layer.kind == "Normalization":
            made.finalize_state()
    return keras.Model(inputs, x)


def _stock_layer(layer: KerasLayer) -> Any:
    settings = {key: value for key, value in layer.settings.items() if key in SETTINGS}
    if layer.kind in (*kinds.ON_MAPS, "Flatten"):  # Or the user's keras.json would decide.
        settings["data_format"] = "channels_first" if layer.channels_first else "channels_last"
    if layer.kind == "BatchNormalization" and isinstance(settings["axis"], list):
        settings["axis"] = settings["axis"][0]
    if layer.kind == "LeakyReLU" and "alpha" in settings:
        settings["negative_slope"] = settings.pop("alpha")
    if layer.kind == "Activation":
        name = layer.settings["activation"]
        settings["activation"] = twin.lecun_layers.scaled_tanh if ">" in name else name
    home = twin.lecun_layers if layer.kind in kinds.OURS else keras.layers
    return getattr(home, layer.kind)(**settings, dtype="float32")
