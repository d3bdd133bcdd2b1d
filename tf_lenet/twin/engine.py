"""Runs the Keras model's own layers and optimisers, in towers, inside one tf.function."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import keras
import tensorflow as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.devices import Device
from tf_lenet.devices.placing import placed_on
from tf_lenet.engine.interface import Engine, Steps
from tf_lenet.engine.packing import pack, unpack
from tf_lenet.engine.stretch import run_stretch
from tf_lenet.engine.towers import BatchResult, Tensors, Training, run_towers
from tf_lenet.maths.batch_norm import normalise_group
from tf_lenet.twin.model import build_model
from tf_lenet.twin.updates import Updates


class KerasEngine(Engine):
    def __init__(self, architecture: Architecture, weights: Arrays, device: Device) -> None:
        super().__init__(architecture, device)
        with self.on_device():
            self.model = build_model(architecture, weights)
        names = [weight.name for weight in architecture.weights]
        self._state = dict(zip(names, self.model.weights, strict=True))
        self._layers = self.model.layers[:-1]  # All but the softmax.

    @contextlib.contextmanager
    def on_device(self) -> Iterator[None]:
        with super().on_device(), placed_on(self.device):
            yield

    def get_state(self) -> Arrays:
        with self.on_device():
            return unpack(pack(self._state), self._state)

    def set_state(self, state: Arrays) -> None:
        with self.on_device():
            for name, value in state.items():
                self._state[name].assign(value)
            if "step" in state:
                self._updates.set_step(state["step"])

    def _activations(self, images: Array) -> Arrays:
        x, outputs = images, {}
        with self.on_device():
            for layer in self._layers:
                x = layer(x)
                outputs[layer.name.removesuffix("-activation")] = keras.ops.convert_to_numpy(x)
        return outputs

    def start_training(self, recipe: Recipe, images: Array, labels: Array, towers: int) -> None:
        with self.on_device():
            data = tf.Variable(images, trainable=False), tf.Variable(labels, trainable=False)
            self._training = Training(recipe, *data, towers, self.device)
            self._updates = Updates(self.architecture, recipe.optimizer, self._state)
        self._state = self._state | self._updates.state
        self.traced_step: tf.types.experimental.ConcreteFunction | None = None

    def run_steps(self, plan: Arrays, gradients: bool = False) -> Steps:
        with self.on_device():
            if self.traced_step is None:
                spec = {k: tf.TensorSpec([None, *v.shape[1:]], v.dtype) for k, v in plan.items()}
                self.traced_step = _trace(self._steps, spec)
            losses, logits, last = self.traced_step({k: tf.constant(v) for k, v in plan.items()})
        last = {name: value.numpy() for name, value in last.items()} if gradients else {}
        return Steps(losses.numpy(), logits.numpy(), last)

    def _steps(self, plan: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        trainable = {w.name: self._state[w.name].value for w in self.architecture.trainable_weights}

        def one_step(step: Tensors) -> BatchResult:
            batch = run_towers(self._forward, trainable, self._training, step)
            self._updates.apply(batch, step["rate"])
            return batch

        return run_stretch(one_step, plan, trainable)

    def _forward(self, x: tf.Tensor, plan: Tensors, statistics: Tensors) -> tf.Tensor:
        """The model's layers while training, but with the plan's dropout masks and groups."""
        described = {layer.name: layer for layer in self.architecture.layers}
        for layer in self._layers:
            description = described.get(layer.name)
            if isinstance(description, layers.Dropout):
                if layer.rate:
                    x *= tf.cast(plan[f"keep_{layer.name}"], tf.float32) / (1 - layer.rate)
            elif isinstance(description, layers.BatchNorm):
                x = normalise_group(description, x, [w.value for w in layer.weights], statistics)
            else:
                x = layer(x)
        return x

    @functools.cached_property
    def _traced_logits(self) -> Callable[[tf.Tensor], tf.Tensor]:
        def logits(x: tf.Tensor) -> tf.Tensor:
            return functools.reduce(lambda x, layer: layer(x), self._layers, x)

        return _trace(logits, tf.TensorSpec([None, *self.architecture.input_shape]))

    def _scorer(self, count: int) -> Callable[[Array], Array]:
        logits = self._traced_logits
        return lambda images: logits(tf.constant(images)).numpy()


def _trace(function: Callable[..., object], spec: object) -> tf.types.experimental.ConcreteFunction:
    return tf.function(function, autograph=False).get_concrete_function(spec)
