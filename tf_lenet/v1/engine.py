"""Runs the v1 graph in a Session, tuned: data in the graph, towers, and no feed_dict per step."""

import functools
import weakref
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from tf_lenet.arrays import Array, Arrays, as_floats
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.devices import Device
from tf_lenet.engine.interface import Engine, Steps
from tf_lenet.engine.towers import Tensors, Training, run_towers
from tf_lenet.maths.batch_norm import normalise_group
from tf_lenet.maths.update_rules import fresh_slots
from tf_lenet.v1.cpu.fast_blocks import apply_leading_layers
from tf_lenet.v1.graph import ACTIVATIONS, apply_layer
from tf_lenet.v1.session import new_session, quick_run
from tf_lenet.v1.updates import apply_updates


class V1Engine(Engine):
    def __init__(self, architecture: Architecture, weights: Arrays, device: Device) -> None:
        super().__init__(architecture, device)
        self.graph = tf.Graph()
        self._session = new_session(self.graph, device)
        weakref.finalize(self, self._session.close)

        self._state = self._hold({w.name: weights[w.name] for w in architecture.weights})
        self._weights = dict(self._state)
        with self.graph.as_default():
            self._images = tf.placeholder(tf.float32, [None, *architecture.input_shape])

    def get_state(self) -> Arrays:
        return {name: np.array(value) for name, value in self._session.run(self._state).items()}

    def set_state(self, state: Arrays) -> None:
        self._load(self._state, state)

    def activations(self, images: Array) -> Arrays:
        return dict(self._session.run(self._layer_outputs, {self._images: as_floats(images)}))

    def start_training(self, recipe: Recipe, images: Array, labels: Array, towers: int) -> None:
        data = self._hold({"images": images, "labels": labels})
        self._training = Training(recipe, data["images"], data["labels"], towers, self.device)
        self._state |= self._hold(fresh_slots(self.architecture, recipe.optimizer))
        self._plan: Tensors = {}

    def run_steps(self, plan: Arrays, gradients: bool = False) -> Steps:
        if not self._plan:
            self._build_step(plan)
        self._session.run(self._enqueue, {self._plan[name]: plan[name] for name in self._plan})
        outputs = [self._run_step() for _ in range(len(plan["rows"]) - gradients)]
        last_gradients = {}
        if gradients:
            last, last_gradients = self._session.run([self._outputs, self._gradients])
            outputs.append(last)
        losses, logits = map(np.array, zip(*outputs, strict=True))
        return Steps(losses, logits, last_gradients)

    def _build_step(self, plan: Arrays) -> None:
        with self.graph.as_default():
            # Many steps' inputs are queued at once, so that a step itself needs no feed_dict.
            self._plan = {k: tf.placeholder(v.dtype, [None, *v.shape[1:]]) for k, v in plan.items()}
            queue = tf.queue.FIFOQueue(
                capacity=-1,
                dtypes=[value.dtype for value in self._plan.values()],
                shapes=[value.shape[1:] for value in self._plan.values()],
                names=list(plan),
            )
            self._enqueue = queue.enqueue_many(self._plan)
            step = queue.dequeue()
            trainable = {w.name: self._weights[w.name] for w in self.architecture.trainable_weights}
            batch = run_towers(self._forward, trainable, self._training, step)
            updates = apply_updates(
                self.architecture, self._training.recipe.optimizer, self._state, batch, step["rate"]
            )
            with tf.control_dependencies(updates):
                self._outputs = [tf.identity(batch.loss), batch.logits]
        self._gradients = batch.gradients
        self._run_step = quick_run(self._session, self._outputs, [])

    def _forward(
        self, x: tf.Tensor, plan: Tensors | None = None, statistics: Tensors | None = None
    ) -> tf.Tensor:
        """The logits: for a training step if given its plan, else for scoring."""
        shaped_layers = self.architecture.shaped_layers
        if self.device == "cpu":
            x, shaped_layers = apply_leading_layers(shaped_layers, x, self._weights)
        for shaped in shaped_layers:
            layer = shaped.layer
            if isinstance(layer, layers.Dropout) and plan is not None and layer.keep_prob < 1:
                x *= tf.cast(plan[f"keep_{layer.name}"], tf.float32) * (1 / layer.keep_prob)
            if isinstance(layer, layers.BatchNorm) and statistics is not None:
                own = [self._weights[weight.name] for weight in shaped.weights]
                x = ACTIVATIONS[layer.activation](normalise_group(layer, x, own, statistics))
            else:
                x = apply_layer(shaped, x, self._weights)
        return x

    @functools.cached_property
    def _run_logits(self) -> Callable[..., list[Array]]:
        with self.graph.as_default():
            logits = self._forward(self._images)
        return quick_run(self._session, [logits], [self._images], own_thread=self.device == "cpu")

    @functools.cached_property
    def _layer_outputs(self) -> Tensors:
        x, outputs = self._images, {}
        with self.graph.as_default():
            for shaped in self.architecture.shaped_layers:
                x = outputs[shaped.layer.name] = apply_layer(shaped, x, self._weights)
        return outputs

    def _scorer(self) -> Callable[[Array], Array]:
        run = self._run_logits
        return lambda images: run(images)[0]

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
        self._session.run(
            [variables[name].initializer for name in arrays],
            {variables[name].initializer.inputs[1]: arrays[name].copy() for name in arrays},
        )
