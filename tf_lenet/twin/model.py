"""The same network as an ordinary Keras model: images in 0..1 in, probabilities out."""

from typing import Any, assert_never

import keras

from tf_lenet.arguments import checked_arguments
from tf_lenet.arrays import Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture, ShapedLayer
from tf_lenet.descriptions.recipe_files import RecipeSource, load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.twin import lecun_layers

# Every layer is given these, because a user's keras.json can change both defaults.
FLOAT32 = {"dtype": "float32"}
CHANNELS_LAST = {"data_format": "channels_last"}


@checked_arguments
def build_twin(
    recipe: RecipeSource = "blog",
    input_shape: layers.Shape = (28, 28, 1),
    classes: int = 10,
    seed: int = 1,
) -> keras.Sequential:
    """Builds an untrained Keras model, to `compile` and `fit` oneself.

    Args:
        recipe: A built-in recipe's name or a TOML file's path. Default: "blog".
        input_shape: One image's (height, width, channels). Default: (28, 28, 1).
        classes: The number of classes. Default: 10.
        seed: Decides the starting weights, which are those of `train` with this seed. Default: 1.

    Returns:
        A model from floats in 0..1, [N, height, width, channels], to probabilities [N, classes].

    Raises:
        LenetError: If the recipe is not valid or does not fit these sizes, or if Keras's backend
            is not TensorFlow.
    """
    recipe = load_recipe(recipe)
    architecture = recipe.architecture(input_shape, classes)
    return build_model(architecture, initial_weights(architecture, recipe.start, seed))


def build_model(architecture: Architecture, weights: Arrays) -> keras.Sequential:
    if keras.backend.backend() != "tensorflow":
        raise LenetError(
            f"Keras is set to its {keras.backend.backend()} backend, and the twin needs TensorFlow."
            " Call tf_lenet.configure() first, or set KERAS_BACKEND=tensorflow."
        )
    # A hyphen cannot occur in a recipe's layer names, so these names never clash with them.
    chain = [keras.Input(architecture.input_shape, name="input-images", **FLOAT32)]
    for shaped in architecture.shaped_layers:
        chain += keras_layers(shaped)
    chain.append(keras.layers.Activation("softmax", name="output-probabilities", **FLOAT32))
    model = keras.Sequential(chain, name="LeNet-5")
    model.set_weights([weights[weight.name] for weight in architecture.weights])
    return model


def keras_layers(shaped: ShapedLayer) -> list[keras.Layer]:
    """The layer, and its activation if the layer cannot hold one itself."""
    layer = shaped.layer
    activation: Any = {"none": None, "scaled_tanh": lecun_layers.scaled_tanh}.get(
        layer.activation, layer.activation
    )
    common: dict[str, Any] = {"name": layer.name, **FLOAT32}
    if isinstance(layer, layers.Pool):
        common |= {"pool_size": layer.size, "strides": layer.step, "padding": layer.padding}

    match layer:
        case layers.Conv():
            common |= {"filters": layer.filters, "kernel_size": layer.kernel}
            common |= {"strides": layer.stride, "padding": layer.padding}
            common |= {"use_bias": layer.bias, "activation": activation}
            if layer.connections:
                return [lecun_layers.SparseConv2D(layer.connections, **common, **CHANNELS_LAST)]
            return [keras.layers.Conv2D(**common, **CHANNELS_LAST)]
        case layers.Dense():
            return [keras.layers.Dense(layer.units, activation, use_bias=layer.bias, **common)]
        case layers.Activation():
            return [keras.layers.Activation(activation, **common)]
        case layers.MaxPool():
            made = keras.layers.MaxPooling2D(**common, **CHANNELS_LAST)
        case layers.AveragePool():
            made = keras.layers.AveragePooling2D(**common, **CHANNELS_LAST)
        case layers.Flatten():
            made = keras.layers.Flatten(**common, **CHANNELS_LAST)
        case layers.Dropout():
            made = keras.layers.Dropout(rate=1 - layer.keep_prob, **common)
        case layers.LeakyRelu():
            made = keras.layers.LeakyReLU(layer.slope, **common)
        case layers.Pad():
            margins = layer.margins(shaped.input_shape)
            made = keras.layers.ZeroPadding2D(margins, **common, **CHANNELS_LAST)
        case layers.Rescale():
            made = keras.layers.Rescaling(layer.scale, layer.offset, **common)
        case layers.BatchNorm():
            made = keras.layers.BatchNormalization(-1, layer.momentum, layer.epsilon, **common)
        case layers.ScaleShift():
            # Keras has no such layer, but this stock one can say it: c is the channel, which both
            # the kernel and the bias have, and nothing is summed.
            axes = "nhwc" if len(shaped.input_shape) == 3 else "nc"
            made = keras.layers.EinsumDense(
                f"{axes},c->{axes}",
                shaped.output_shape,
                bias_axes="c",
                trainable=layer.trainable,
                **common,
            )
        case layers.Subsample():
            made = lecun_layers.Subsampling(**common, **CHANNELS_LAST)
        case layers.Rbf():
            made = lecun_layers.DigitDistances(**common)
        case _:
            assert_never(layer)
    if activation is None:
        return [made]
    return [made, keras.layers.Activation(activation, name=f"{layer.name}-activation", **FLOAT32)]
