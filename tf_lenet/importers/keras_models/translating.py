"""From a chain of Keras's layers to ours."""

import math
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.layers import ActivationName, Part, pair, show_shape
from tf_lenet.errors import LenetError
from tf_lenet.importers.builder import NetworkBuilder, Parts
from tf_lenet.importers.keras_models import kinds
from tf_lenet.importers.keras_models.configs import Chain, KerasLayer
from tf_lenet.importers.keras_models.layout import Feed, arranged, as_seen_by, positions

PARTS: dict[str, Part] = {
    "kernel": "kernel", "bias": "bias",
    "gamma": "scale", "beta": "shift", "moving_mean": "mean", "moving_variance": "variance",
}  # fmt: skip
# Each of these means the same in every version. hard_sigmoid, which we lack, does not.
ACTIVATIONS: dict[str, ActivationName] = {
    **{name: name for name in get_args(ActivationName) if name not in ("none", "scaled_tanh")},
    "tf_lenet>scaled_tanh": "scaled_tanh",
}
KERAS_EPSILON = 1e-7  # Normalization divides by no less.


class Translation:
    def __init__(self, chain: Chain, feed: Feed) -> None:
        self.builder = NetworkBuilder()
        self.ending: KerasLayer | None = None  # The final softmax, which is no layer of ours.
        self.left_out: list[KerasLayer] = []
        self._backend = chain.backend
        self._shape = feed.image_shape  # Of our tensor so far.
        self._places = feed(positions(feed.image_shape)[None])[0]  # See layout.py.
        for index, layer in enumerate(chain.layers):
            self._translate(layer)
            maps_to_come = any(later.kind in kinds.ON_MAPS for later in chain.layers[index:])
            if self._places.ndim == 1 and not maps_to_come:
                self._flatten(layer.name if layer.kind in kinds.ARRANGING else "")

        size = self._places.size
        if size not in self._places.shape:
            raise LenetError(
                f"it gives {show_shape(self._places.shape)} values, not one for each class"
            )
        if not np.array_equal(self._places.ravel(), np.arange(size)):
            raise LenetError("it ends by putting its outputs in another order, which we cannot")
        self.architecture = self.builder.architecture(feed.image_shape, size)

    def _translate(self, layer: KerasLayer) -> None:
        settings = layer.settings
        if layer.kind in kinds.ARRANGING:
            self._places = arranged(self._places, layer)
        elif layer.kind in kinds.TRAINING_ONLY or settings.get("noise_shape"):
            self.left_out.append(layer)
        elif self.ending:
            raise self.ending.refusal(f"has a softmax before {layer.name}; ours can only come last")
        elif layer.kind in kinds.ACTIVATIONS:
            self._activation(layer)
        elif layer.kind in kinds.ON_MAPS:
            self._on_maps(layer)
        elif layer.kind == "Dense":
            self._dense(layer)
        elif layer.kind == "DigitDistances":
            self._add("rbf", layer)
            self._places = positions(self._shape)
        elif layer.kind == "Dropout":
            self._add("dropout", layer, keep_prob=round(1 - settings["rate"], 12))
        elif layer.kind == "BatchNormalization":
            self._batch_norm(layer)
        else:
            self._scaling(layer)

    def _add(self, kind: str, layer: KerasLayer, parts: Parts | None = None, **keys: Any) -> None:
        self.builder.add(kind, layer.name, parts, **keys)
        added = self.builder.layers[-1]
        for weight in added.weights(self._shape):
            _check_shape(layer, self.builder.weights[weight.name], weight.shape)
        try:
            self._shape = added.output_shape(self._shape)
        except LenetError as error:
            raise layer.refusal(f"does not fit its input: {error}") from None

    def _flatten(self, origin: str = "") -> None:
        self.builder.flatten(origin)
        self._shape = (math.prod(self._shape),)

    def _activation(self, layer: KerasLayer) -> None:
        settings = layer.settings
        name = settings.get("activation", layer.kind.lower())
        if layer.kind in ("ReLU", "LeakyReLU"):
            # Keras 3 renamed LeakyReLU's alpha.
            slope = settings.get("negative_slope", settings.get("alpha", 0))
            if (top := settings.get("max_value")) is not None and (top != 6 or slope):
                raise layer.refusal(f"stops at {top}, and only our plain ReLU can stop, at 6")
            # Keras 2 saved it as a float32, so 0.2 comes as 0.20000000298.
            slope = float(str(np.float32(slope)))
            if slope not in (0, 0.2):
                self._add("leaky_relu", layer, slope=slope)
                return
            name = "leaky_relu" if slope else "relu6" if top else "relu"
        if layer.kind == "ELU" and settings["alpha"] != 1:
            raise layer.refusal(f"is an ELU with alpha={settings['alpha']:g}, and ours has 1")

        if name in ("softmax", "log_softmax"):
            if self._places[None].shape[_single(settings.get("axis", -1))] != self._places.size:
                raise layer.refusal("has a softmax over a part of its input, which we lack")
            self.ending = layer
        elif name in ACTIVATIONS:
            self.builder.activate(ACTIVATIONS[name], layer.name)
        else:
            raise layer.refusal(f"has the activation {name}, which we lack")

    def _on_maps(self, layer: KerasLayer) -> None:
        self._check_maps(layer)
        settings, parts = layer.settings, _parts(layer)
        if layer.kind == "ZeroPadding2D":
            margins = [pair(sides) for sides in settings["padding"]]
            if any(after - before not in (0, 1) for before, after in margins):
                raise layer.refusal(f"pads by {margins}, and our padding keeps the maps centred")
            size = [side + sum(m) for side, m in zip(self._shape[:2], margins, strict=True)]
            self._add("pad", layer, size=_compact(size))
        elif layer.kind.startswith("Global"):
            self._add(kinds.POOLS[layer.kind], layer, size=_compact(self._shape[:2]))
        elif layer.kind in kinds.POOLS:
            self._add(kinds.POOLS[layer.kind], layer, parts, **self._window(layer, "size"))
        else:
            if self._backend == "theano":  # It truly convolves, where TensorFlow correlates.
                parts["kernel"] = parts["kernel"][0][::-1, ::-1].copy(), parts["kernel"][1]
            keys = {"filters": settings["filters"], "connections": settings.get("connections", ())}
            keys |= self._window(layer, "kernel")
            self._add("conv", layer, parts, bias="bias" in parts, **keys)
        self._places = positions(self._shape, layer.channels_first)
        if layer.kind.startswith("Global") and not settings.get("keepdims"):
            self._places = self._places.ravel()

    def _check_maps(self, layer: KerasLayer) -> None:
        seen = as_seen_by(layer, self._places)
        if len(self._shape) != 3 or not np.array_equal(seen, positions(self._shape)):
            raise layer.refusal(
                f"works on {show_shape(self._shape)} values that were rearranged as"
                f" {show_shape(seen.shape)}, and we have no layer that does so"
            )

    def _window(self, layer: KerasLayer, key: str) -> dict[str, Any]:
        settings = layer.settings
        size = pair(settings["kernel_size" if key == "kernel" else "pool_size"])
        stride, padding = pair(settings["strides"] or size), settings["padding"]
        # Only for an odd kernel that moves by one is there a single way to pad it.
        plain = key == "kernel" and stride == (1, 1) and math.prod(size) % 2
        if self._backend in ("theano", "cntk") and padding == "same" and not plain:
            raise layer.refusal(
                f"has the 'same' padding of {self._backend}, which need not fall where ours does"
            )
        return {key: _compact(size), "stride": _compact(stride), "padding": padding}

    def _dense(self, layer: KerasLayer) -> None:
        parts, units = _parts(layer), layer.settings["units"]
        kernel, name = parts["kernel"]
        *outer, inputs = self._places.shape
        _check_shape(layer, kernel, (inputs, units))
        if math.prod(outer) == 1:
            self._flatten()
            parts["kernel"] = kernel[np.argsort(self._places.ravel())], name
            self._add("dense", layer, parts, units=units, bias="bias" in parts)
        elif len(outer) == 2:  # On maps it works at each position, as a 1x1 convolution does.
            self._check_maps(layer)
            parts["kernel"] = kernel[None, None], name
            self._add("conv", layer, parts, filters=units, kernel=1, bias="bias" in parts)
        else:
            raise layer.refusal("is a Dense that works on each row of its input, which we lack")
        self._places = positions((*outer, units))

    def _batch_norm(self, layer: KerasLayer) -> None:
        settings, parts = layer.settings, _parts(layer)
        ones = np.ones_like(parts["mean"][0])
        parts = {"scale": (ones, ""), "shift": (0 * ones, ""), **parts}
        by_channel = self._per_channel(layer, parts, settings["axis"])
        self.builder.add_batch_norm(
            layer.name, by_channel, settings["epsilon"], momentum=settings["momentum"]
        )

    def _scaling(self, layer: KerasLayer) -> None:
        settings = layer.settings
        parts: Parts
        axis: int | list[int]
        if layer.kind == "Rescaling":
            scale, shift = np.broadcast_arrays(settings["scale"], settings.get("offset", 0))
            if scale.size == 1:
                self._add("rescale", layer, scale=float(scale.item()), offset=float(shift.item()))
                return
            parts, axis = {"scale": (scale, ""), "shift": (shift, "")}, -1
        elif layer.kind == "Normalization":
            (mean, mean_name), (variance, variance_name) = (
                layer.variables.get(key) or (np.array(settings[key]), "")
                for key in ("mean", "variance")
            )
            spread = np.maximum(np.sqrt(variance), KERAS_EPSILON)
            scale, shift = (
                (spread, mean) if settings.get("invert") else (1 / spread, -mean / spread)
            )
            parts = {"scale": (scale, variance_name), "shift": (shift, mean_name)}
            axis = settings["axis"] if np.size(mean) > 1 else []
        elif settings["equation"] in ("nhwc,c->nhwc", "nc,c->nc"):  # As our twin writes it.
            parts, axis = {"scale": layer.variables["kernel"], "shift": layer.variables["bias"]}, -1
        else:
            raise layer.refusal(f"is an EinsumDense of {settings['equation']}, which we lack")
        trainable = layer.kind == "EinsumDense" and settings["trainable"]
        self._add("scale_shift", layer, self._per_channel(layer, parts, axis), trainable=trainable)

    def _per_channel(self, layer: KerasLayer, parts: Parts, axis: int | list[int]) -> Parts:
        """From arrays that lie along `axis` of Keras's tensor to arrays along the last of ours."""
        shape = self._places.shape
        kept = {(a - 1 if a > 0 else a) % len(shape) for a in np.ravel(axis)}
        entries = positions(tuple(n if a in kept else 1 for a, n in enumerate(shape)))
        used = np.empty(self._places.size, np.int32)  # The entry that each of our values gets.
        used[self._places] = entries
        used = used.reshape(-1, self._shape[-1])
        if (used != used[0]).any():
            raise layer.refusal(
                f"has its own values along axis {_single(axis)} of its {show_shape(shape)} input,"
                " and ours has them only for each channel"
            )
        for array, _ in parts.values():
            _check_shape(layer, np.ravel(array), (entries.size,))
        return {part: (np.ravel(array)[used[0]], name) for part, (array, name) in parts.items()}


def _parts(layer: KerasLayer) -> dict[Part, tuple[Array, str]]:
    return {PARTS[name]: variable for name, variable in layer.variables.items()}


def _check_shape(layer: KerasLayer, array: Array, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise layer.refusal(
            f"has an array of {show_shape(array.shape)} where its settings call for"
            f" {show_shape(shape)}"
        )


def _single(axis: Any) -> Any:
    """tf.keras saved a lone axis as a list."""
    return axis[0] if isinstance(axis, list) and len(axis) == 1 else axis


def _compact(sides: Sequence[int]) -> int | tuple[int, ...]:
    return sides[0] if sides[0] == sides[1] else tuple(sides)
