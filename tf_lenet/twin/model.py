"""The same network as an ordinary Keras model: images in 0..1 in, probabilities out."""

from functools import partial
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
# A hyphen cannot occur in a recipe's layer names, so the names that have one never clash with them.
SOFTMAX = partial(keras.layers.Activation, "softmax", name="output-probabilities", **FLOAT32)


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
    chain = [keras.Input(architecture.input_shape, name="input-images", **FLOAT32)]
    for shaped in architecture.shaped_layers:
        chain += [make() for make in keras_layers(shaped)]
    model = keras.Sequential([*chain, SOFTMAX()], name="LeNet-5")
    model.dtype_policy = "float32"  # The model itself casts its input, before any layer does.
    model.set_weights([weights[weight.name] for weight in architecture.weights])
    return model


def keras_layers(shaped: ShapedLayer) -> list[partial[keras.Layer]]:
    """The layer, and its activation if the layer cannot hold one itself.

    Each is a call that has not been made yet, so that `export` can also write it out as source.
    """
    layer = shaped.layer
    activation: Any = {"none": None, "scaled_tanh": lecun_layers.scaled_tanh}.get(
        layer.activation, layer.activation
    )
    own: dict[str, Any] = {}
    if isinstance(layer, layers.Pool):
        strides = None if layer.step == layers.pair(layer.size) else layer.step
        own = {"pool_size": layer.size, "strides": strides, "padding": layer.padding}
        own |= CHANNELS_LAST

    def call(kind: Any, *args: Any, **settings: Any) -> partial[keras.Layer]:
        return partial(kind, *args, **settings, name=layer.name, **FLOAT32)

    match layer:
        case layers.Conv():
            own = {"filters": layer.filters, "kernel_size": layer.kernel}
            own |= {"strides": layer.stride, "padding": layer.padding}
            own |= {"use_bias": layer.bias, "activation": activation, **CHANNELS_LAST}
            if layer.connections:
                return [call(lecun_layers.SparseConv2D, connections=layer.connections, **own)]
            return [call(keras.layers.Conv2D, **own)]
        case layers.Dense():
            own = {"use_bias": layer.bias, "activation": activation}
            return [call(keras.layers.Dense, layer.units, **own)]
        case layers.Activation():
            return [call(keras.layers.Activation, activation)]
        case layers.MaxPool():
            made = call(keras.layers.MaxPooling2D, **own)
        case layers.AveragePool():
            made = call(keras.layers.AveragePooling2D, **own)
        case layers.Flatten():
            made = call(keras.layers.Flatten, **CHANNELS_LAST)
        case layers.Dropout():
            made = call(keras.layers.Dropout, rate=1 - layer.keep_prob)
        case layers.LeakyRelu():
            made = call(keras.layers.LeakyReLU, negative_slope=layer.slope)
        case layers.Pad():
            margins = tuple(layer.margins(shaped.input_shape))
            made = call(keras.layers.ZeroPadding2D, margins, **CHANNELS_LAST)
        case layers.Rescale():
            made = call(keras.layers.Rescaling, scale=layer.scale, offset=layer.offset)
        case layers.BatchNorm():
            own = {"momentum": layer.momentum, "epsilon": layer.epsilon}
            made = call(keras.layers.BatchNormalization, **own)
        case layers.ScaleShift():
            # Keras has no such layer, but this stock one can say it: c is the channel, which both
            # the kernel and the bias have, and nothing is summed.
            axes = "nhwc" if len(shaped.input_shape) == 3 else "nc"
            own = {"output_shape": shaped.output_shape, "bias_axes": "c"}
            own |= {"trainable": layer.trainable}
            made = call(keras.layers.EinsumDense, f"{axes},c->{axes}", **own)
        case layers.Subsample():
            made = call(lecun_layers.Subsampling, **own)
        case layers.Rbf():
            made = call(lecun_layers.DigitDistances)
        case _:
            assert_never(layer)
    if activation is None:
        return [made]
    name = f"{layer.name}-activation"
    return [made, partial(keras.layers.Activation, activation, name=name, **FLOAT32)]
