"""Batch norm as part of the convolution before it, for scoring.

Outside training, batch norm only multiplies each map by one number and adds another. The kernel and
the bias can do that instead, and they are far smaller than the maps.
"""

import dataclasses

import tensorflow.compat.v1 as tf
from msgspec.structs import replace

from tf_lenet.descriptions.architecture import ShapedLayer
from tf_lenet.descriptions.layers import BatchNorm, Conv
from tf_lenet.engine.towers import Tensors


def fold_batch_norms(
    shaped_layers: tuple[ShapedLayer, ...], weights: Tensors
) -> tuple[tuple[ShapedLayer, ...], Tensors]:
    """The layers and weights of a network that scores the same."""
    kept, weights = [shaped_layers[0]], dict(weights)
    for shaped in shaped_layers[1:]:
        conv, norm = kept[-1].layer, shaped.layer
        is_plain = isinstance(conv, Conv) and conv.activation == "none" and not conv.connections
        if not (is_plain and isinstance(norm, BatchNorm)):
            kept.append(shaped)
            continue
        scale, shift, mean, variance = (weights[weight.name] for weight in shaped.weights)
        factor = scale * tf.rsqrt(variance + norm.epsilon)
        kernel, bias = conv.weight_name("kernel"), conv.weight_name("bias")
        weights[kernel] = weights[kernel] * factor
        weights[bias] = (weights.get(bias, 0) - mean) * factor + shift
        both = replace(conv, bias=True, activation=norm.activation)
        own = tuple(both.weights(kept[-1].input_shape))
        kept[-1] = dataclasses.replace(kept[-1], layer=both, weights=own)
    return tuple(kept), weights
