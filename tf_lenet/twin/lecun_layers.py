"""The parts of the 1998 network that Keras lacks. Importing this lets Keras load them.

maths/lecun.py names the paper, and descriptions/layers.py says what each part is for.
"""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import KerasTensor, ops

from tf_lenet.descriptions.layers import Shape
from tf_lenet.maths.lecun import digit_bitmaps, full_kernel

registered = keras.saving.register_keras_serializable(package="tf_lenet")


@registered
def scaled_tanh(x: KerasTensor) -> KerasTensor:
    """The paper's activation. Its constants make it send 1 to 1 and -1 to -1."""
    return 1.7159 * ops.tanh(x * (2 / 3))


@registered
class SparseConv2D(keras.layers.Conv2D):
    """The paper's C3: each filter reads only some input maps, and stores only those kernels."""

    def __init__(self, connections: Sequence[Sequence[int]], **settings: Any) -> None:
        super().__init__(**settings)
        self.connections = [list(sources) for sources in connections]

    def build(self, input_shape: Shape) -> None:
        self.input_maps = input_shape[-1]
        links = sum(map(len, self.connections))
        self.links = self.add_weight((*self.kernel_size, links), self.kernel_initializer)
        if self.use_bias:
            self.bias = self.add_weight((self.filters,), self.bias_initializer)

    @property
    def kernel(self) -> KerasTensor:
        """Conv2D reads this at each call, so it convolves with zeros for the absent links."""
        return full_kernel(self.links, self.connections, self.input_maps, ops.tensordot)

    # Conv2D's own versions expect its own kernel variable.
    save_own_variables = keras.Layer.save_own_variables
    load_own_variables = keras.Layer.load_own_variables

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "connections": self.connections}


@registered
class Subsampling(keras.layers.AveragePooling2D):
    """The paper's S2 and S4: each window's sum, then a trained coefficient and bias per map."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.built = False  # Keras takes pooling layers to have no weights.

    def build(self, input_shape: Shape) -> None:
        self.coefficient = self.add_weight(input_shape[-1:], "ones")
        self.bias = self.add_weight(input_shape[-1:], "zeros")

    def call(self, inputs: KerasTensor) -> KerasTensor:
        return super().call(inputs) * math.prod(self.pool_size) * self.coefficient + self.bias


@registered
class DigitDistances(keras.Layer):
    """The paper's RBF output: [N, 84] to minus the squared distance to each bitmap, [N, 10]."""

    def call(self, inputs: KerasTensor) -> KerasTensor:
        # -|x - b|^2 is 2 x.b - |x|^2 - 84. The long sum is then the same for every digit, so the
        # softmax cancels its rounding, which in some runtimes would move a probability by 1e-5.
        shared = ops.sum(ops.square(inputs), axis=1, keepdims=True) + 84
        return ops.matmul(inputs, 2 * digit_bitmaps().T) - shared
