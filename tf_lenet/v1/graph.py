"""The blog's graph: placeholders, unnamed variables, the layers, the loss and the Adam step.

This is the graph that a checkpoint's .meta holds. It uses only ops that TensorFlow 1.15 has.
"""

import math
from collections.abc import Callable
from typing import Any, assert_never

import tensorflow.compat.v1 as tf
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

from tf_lenet.arguments import checked_arguments
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture, ShapedLayer
from tf_lenet.descriptions.layers import Shape, Weight, pair
from tf_lenet.descriptions.recipe import Initialisation, Recipe
from tf_lenet.descriptions.recipe_files import RecipeSource, load_recipe
from tf_lenet.maths.lecun import digit_bitmaps, full_kernel
from tf_lenet.maths.losses import summed_loss

ACTIVATIONS: dict[layers.ActivationName, Callable[[tf.Tensor], tf.Tensor]] = {
    "none": lambda x: x,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "leaky_relu": tf.nn.leaky_relu,
    "elu": tf.nn.elu,
    "selu": tf.nn.selu,
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
    # From LeCun and others (1998). The constants make it send 1 to 1 and -1 to -1.
    "scaled_tanh": lambda x: 1.7159 * tf.tanh(x * (2 / 3)),
    "softplus": tf.nn.softplus,
    "softsign": tf.nn.softsign,
}
# TensorFlow 2 puts these attributes on matrix products in gradients. They change no result.
GRADIENT_HINTS = {"grad_a", "grad_b", "grad_x", "grad_y"}


class NetworkGraph(tf.Graph):
    """The network alone, from `x` and `keep_prob` to `logits` and `probabilities`."""

    def __init__(self, architecture: Architecture, start: Initialisation) -> None:
        super().__init__()
        shape = architecture.input_shape
        with self.as_default():
            self.x = tf.placeholder(tf.float32, [None, math.prod(shape)], name="x")
            self.keep_prob = tf.placeholder(tf.float32, name="keep_prob")

            self.weights = {w.name: weight_variable(w, start) for w in architecture.weights}

            h = tf.reshape(self.x, [-1, *shape])
            for shaped in architecture.shaped_layers:
                if isinstance(shaped.layer, layers.Dropout):
                    h = tf.nn.dropout(h, rate=1 - self.kept_by(shaped.layer))
                h = apply_layer(shaped, h, self.weights)
            self.logits = tf.identity(h, name="logits")
            self.probabilities = tf.nn.softmax(self.logits, name="probabilities")

    def kept_by(self, dropout: layers.Dropout) -> tf.Tensor:
        """The share of values that this layer keeps. In the blog, that is whatever is fed."""
        return self.keep_prob

    def as_graph_def(self, *args: Any, **kwargs: Any) -> tf.GraphDef:
        """What a Saver writes in the .meta, less the attributes that TensorFlow 1.15 would reject.

        An attribute that is newer than 1.15 is at its default here, or else a gradient hint.
        """
        meta = tf.MetaGraphDef(graph_def=super().as_graph_def(*args, **kwargs))
        strip_graph_default_valued_attrs(meta)
        for node in meta.graph_def.node:
            for key in GRADIENT_HINTS & set(node.attr):
                del node.attr[key]
        return meta.graph_def


class LeNetGraph(NetworkGraph):
    """A tf.Graph whose named tensors are also its attributes. `build_graph` makes one.

    Args:
        recipe: Gives the starting weights' distributions, the loss and the optimiser.
        architecture: The recipe's layers, fitted to the images and the classes.

    Attributes:
        x: Placeholder for N flat images in 0..1, [N, height * width * channels].
        y: Placeholder for their one-hot labels, [N, classes].
        keep_prob: Placeholder for the share of values that every dropout layer keeps, a scalar.
            Feed 1 to turn dropout off.
        weights: The variables, by names such as "w_conv1".
        logits: The last layer's output, [N, classes].
        probabilities: The softmax of the logits, [N, classes].
        loss: The batch's mean or summed loss, as the recipe says, a scalar.
        accuracy: The share of the batch that is classified correctly, a scalar.
        train_step: The op that updates the weights once. It is None for a recipe with Muon,
            momentum, a schedule, weight decay or batch norm, which only `tf_lenet.train` trains.
        init: The op that gives every variable its starting value. Run it first.
    """

    def __init__(self, recipe: Recipe, architecture: Architecture) -> None:
        super().__init__(architecture, recipe.start)
        with self.as_default():
            self.y = tf.placeholder(tf.float32, [None, architecture.classes], name="y")
            loss = summed_loss(recipe.loss, self.logits, self.y)
            if recipe.loss.reduction == "mean":
                loss /= tf.cast(tf.shape(self.x)[0], tf.float32)
            self.loss = tf.identity(loss, name="loss")
            correct = tf.equal(tf.argmax(self.logits, 1), tf.argmax(self.y, 1))
            self.accuracy = tf.reduce_mean(tf.cast(correct, tf.float32), name="accuracy")

            optimizer = None if recipe.has_batch_norm else stock_optimizer(recipe)
            self.train_step = optimizer and optimizer.minimize(self.loss, name="train_step")
            self.init = tf.global_variables_initializer()


@checked_arguments
def build_graph(
    recipe: RecipeSource = "blog", input_shape: Shape = (28, 28, 1), classes: int = 10
) -> LeNetGraph:
    """Builds a new placeholder graph, for one's own `Session(graph=...)` and `feed_dict` loop.

    Args:
        recipe: A built-in recipe's name or a TOML file's path. Default: "blog".
        input_shape: One image's (height, width, channels). Default: (28, 28, 1).
        classes: The number of classes. Default: 10.

    Returns:
        The untrained graph. `LeNetGraph` lists its tensors and their shapes.

    Raises:
        LenetError: If the recipe is not valid, or its layers do not fit these sizes.
    """
    recipe = load_recipe(recipe)
    return LeNetGraph(recipe, recipe.architecture(input_shape, classes))


def weight_variable(weight: Weight, start: Initialisation) -> tf.Variable:
    distribution, size = start.distribution(weight)
    match distribution:
        case "truncated_normal":
            initial = tf.truncated_normal(weight.shape, stddev=size)
        case "normal":
            initial = tf.random_normal(weight.shape, stddev=size)
        case "uniform":
            initial = tf.random_uniform(weight.shape, -size, size)
        case "constant":
            initial = tf.constant(size, tf.float32, weight.shape)
    # TensorFlow 1.15 cannot import today's resource variables.
    return tf.Variable(initial, trainable=weight.trainable, use_resource=False)


def apply_layer(shaped: ShapedLayer, x: tf.Tensor, weights: dict[str, tf.Tensor]) -> tf.Tensor:
    """One layer and its activation, as they act outside training."""
    own = [weights[weight.name] for weight in shaped.weights]
    match layer := shaped.layer:
        case layers.Conv():
            strides = [1, *pair(layer.stride), 1]
            kernel = full_kernel(own[0], layer.connections, shaped.input_shape[2], tf.tensordot)
            x = tf.nn.conv2d(x, kernel, strides, layer.padding.upper())
            x = tf.nn.bias_add(x, own[1]) if layer.bias else x
        case layers.MaxPool():
            x = tf.nn.max_pool2d(x, pair(layer.size), layer.step, layer.padding.upper())
        case layers.AveragePool():
            x = tf.nn.avg_pool2d(x, pair(layer.size), layer.step, layer.padding.upper())
        case layers.Flatten():
            x = tf.reshape(x, [-1, *shaped.output_shape])
        case layers.Dense():
            x = tf.matmul(x, own[0])
            x = tf.nn.bias_add(x, own[1]) if layer.bias else x
        case layers.Dropout() | layers.Activation():
            pass
        case layers.LeakyRelu():
            x = tf.nn.leaky_relu(x, layer.slope)
        case layers.Pad():
            x = tf.pad(x, [(0, 0), *layer.margins(shaped.input_shape), (0, 0)])
        case layers.Rescale():
            x = x * layer.scale + layer.offset
        case layers.ScaleShift():
            x = x * own[0] + own[1]
        case layers.BatchNorm():
            scale, shift, mean, variance = own
            x = tf.nn.batch_normalization(x, mean, variance, shift, scale, layer.epsilon)
        case layers.Subsample():
            means = tf.nn.avg_pool2d(x, pair(layer.size), layer.step, layer.padding.upper())
            # TensorFlow has no sum pooling, so the mean is multiplied by the window's size.
            x = tf.nn.bias_add(means * (own[0] * math.prod(pair(layer.size))), own[1])
        case layers.Rbf():
            # [N, 1, 84] - [10, 84] is [N, 10, 84]. The nearest bitmap gets the largest logit.
            x = -tf.reduce_sum(tf.square(tf.expand_dims(x, 1) - digit_bitmaps()), axis=2)
        case _:
            assert_never(layer)
    return ACTIVATIONS[layer.activation](x)


def stock_optimizer(recipe: Recipe) -> tf.train.Optimizer | None:
    """TensorFlow 1's own optimiser for the recipe, where one does just what the recipe says."""
    settings = recipe.optimizer
    if settings.weight_decay or recipe.schedule.type != "constant" or recipe.schedule.warmup:
        return None
    if settings.type == "adam":
        return tf.train.AdamOptimizer(
            settings.learning_rate, settings.beta1, settings.beta2, settings.epsilon
        )
    if settings.type == "sgd" and not settings.momentum:
        return tf.train.GradientDescentOptimizer(settings.learning_rate)
    return None
