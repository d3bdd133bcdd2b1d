"""Runs the v1 graph in a Session, tuned: data in the graph, towers, and many steps to a call."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.devices import Device
from tf_lenet.engine.interface import Engine, Steps
from tf_lenet.engine.packing import pack, unpack
from tf_lenet.engine.stretch import run_stretch
from tf_lenet.engine.towers import BatchResult, Tensors, Training, run_towers
from tf_lenet.maths.batch_norm import normalise_group
from tf_lenet.maths.update_rules import fresh_slots
from tf_lenet.v1.cpu.fast_blocks import MIN_SCORED, SCORING_DISCOUNT, apply_leading_layers
from tf_lenet.v1.cpu.folding import fold_batch_norms
from tf_lenet.v1.graph import ACTIVATIONS, apply_layer
from tf_lenet.v1.session import new_session, quick_run, run_options
from tf_lenet.v1.updates import apply_updates


class V1Engine(Engine):
    def __init__(self, architecture: Architecture, weights: Arrays, device: Device) -> None:
        super().__init__(architecture, device)
        self.graph = tf.Graph()
        with self.on_device():
            self._session = new_session(self.graph, device)
        weakref.finalize(self, self._session.close)

        self._state = self._hold({w.name: weights[w.name] for w in architecture.weights})
        self._weights = dict(self._state)
        with self.graph.as_default():
            self._images = tf.placeholder(tf.float32, [None, *architecture.input_shape])
            self._packed = pack(self._state)
        self._scorers: dict[bool, Callable[[Array], Array]] = {}

    def get_state(self) -> Arrays:
        return unpack(self._run(self._packed), self._state)

    def set_state(self, state: Arrays) -> None:
        self._load(self._state, state)

    def _activations(self, images: Array) -> Arrays:
        with self.on_device():
            options = run_options(own_thread=self.device == "cpu")
            return dict(self._session.run(self._layer_outputs, {self._images: images}, options))

    def start_training(self, recipe: Recipe, images: Array, labels: Array, towers: int) -> None:
        data = self._hold({"images": images, "labels": labels})
        self._training = Training(recipe, data["images"], data["labels"], towers, self.device)
        self._state |= self._hold(fresh_slots(self.architecture, recipe.optimizer))
        with self.graph.as_default():
            self._packed = pack(self._state)
        self._plan: Tensors = {}

    def run_steps(self, plan: Arrays, gradients: bool = False) -> Steps:
        if not self._plan:
            self._build_stretch(plan)
        losses, logits, last_gradients = self._stretch
        fetches: list[Any] = [losses, logits, last_gradients if gradients else {}]
        return Steps(*self._run(fetches, {self._plan[name]: plan[name] for name in self._plan}))

    def _build_stretch(self, plan: Arrays) -> None:
        trainable = {w.name: self._weights[w.name] for w in self.architecture.trainable_weights}
        optimizer = self._training.recipe.optimizer

        def one_step(step: Tensors) -> BatchResult:
            batch = run_towers(self._forward, trainable, self._training, step)
            updates = apply_updates(self.architecture, optimizer, self._state, batch, step["rate"])
            # A Session runs only what a result depends on, so the loss is made to wait for these.
            with tf.control_dependencies(updates):
                return batch._replace(loss=tf.identity(batch.loss))

        def stretch(plan: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
            return run_stretch(one_step, plan, trainable)

        # A bare loop copies its condition to the card and back at each step; in a function,
        # TensorFlow optimises that away. On a CPU, a function would only take longer to build.
        build = tf.function(stretch, autograph=False) if self.device == "gpu" else stretch
        with self.on_device(), self.graph.as_default():
            self._plan = {k: tf.placeholder(v.dtype, [None, *v.shape[1:]]) for k, v in plan.items()}
            self._stretch: Any = build(self._plan)

    def _run(self, fetches: Any, feed_dict: dict[tf.Tensor, Array] | None = None) -> Any:
        with self.on_device():
            return self._session.run(fetches, feed_dict)

    def _forward(
        self, x: tf.Tensor, plan: Tensors | None = None, statistics: Tensors | None = None
    ) -> tf.Tensor:
        """The logits: for a training step if given its plan, else for scoring."""
        shaped_layers, weights = self.architecture.shaped_layers, self._weights
        if self.device == "cpu":
            if plan is None:
                shaped_layers, weights = fold_batch_norms(shaped_layers, weights)
            images = x.shape[0] or self.chunk_size // SCORING_DISCOUNT
            x, shaped_layers = apply_leading_layers(shaped_layers, x, weights, images)
        for shaped in shaped_layers:
            layer = shaped.layer
            if isinstance(layer, layers.Dropout) and plan is not None and layer.keep_prob < 1:
                # What is kept is scaled up, so that the next layer's input has the same mean.
                x *= tf.cast(plan[f"keep_{layer.name}"], tf.float32) * (1 / layer.keep_prob)
            if isinstance(layer, layers.BatchNorm) and statistics is not None:
                own = [weights[weight.name] for weight in shaped.weights]
                x = ACTIVATIONS[layer.activation](normalise_group(layer, x, own, statistics))
            else:
                x = apply_layer(shaped, x, weights)
        return x

    def _scorer(self, count: int) -> Callable[[Array], Array]:
        tuned = self.device == "cpu" and count >= MIN_SCORED
        if tuned not in self._scorers:
            with self.graph.as_default():
                last = self.architecture.layers[-1].name
                logits = self._forward(self._images) if tuned else self._layer_outputs[last]
            self._scorers[tuned] = quick_run(
                self._session, logits, self._images, own_thread=self.device == "cpu"
            )
        return self._scorers[tuned]

    @functools.cached_property
    def _layer_outputs(self) -> Tensors:
        x, outputs = self._images, {}
        with self.graph.as_default():
            for shaped in self.architecture.shaped_layers:
                x = outputs[shaped.layer.name] = apply_layer(shaped, x, self._weights)
        return outputs

    def _hold(self, arrays: Arrays) -> dict[str, tf.Variable]:
        """Puts arrays in variables, by way of placeholders, so the graph itself stays small."""
        with self.graph.as_default():
            variables = {
                name: tf.Variable(tf.placeholder(array.dtype, array.shape), use_resource=True)
                for name, array in arrays.items()
            }
        self._load(variables, arrays)
        return variables

    def _load(self, variables: dict[str, tf.Variable], arrays: Arrays) -> None:
        # A variable may go on using the memory it was fed, so give it a copy to change.
        self._run(
            [variables[name].initializer for name in arrays],
            {variables[name].initializer.inputs[1]: arrays[name].copy() for name in arrays},
        )
