"""Runs a Keras model as it came, to prove the rebuilt network against."""

import contextlib
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet import twin
from tf_lenet.arrays import Array
from tf_lenet.devices.placing import placed_on
from tf_lenet.importers.imported import Original
from tf_lenet.importers.keras_models import files, kinds
from tf_lenet.importers.keras_models.configs import Chain, KerasLayer, nested_values
from tf_lenet.importers.keras_models.layout import Feed
from tf_lenet.importers.keras_models.stock_layers import build_stock_model
from tf_lenet.lazy import keras

# Keras builds whatever a description names, even where that has no bearing on inference.
HARMLESS = {
    *kinds.MODELS, *kinds.KNOWN, "__keras_tensor__", "DTypePolicy", "FloatDTypePolicy", "Policy",
    "Constant", "GlorotNormal", "GlorotUniform", "HeNormal", "HeUniform", "LecunNormal",
    "LecunUniform", "Ones", "Orthogonal", "RandomNormal", "RandomUniform", "TruncatedNormal",
    "VarianceScaling", "Zeros", "L1", "L2", "L1L2", "MaxNorm", "MinMaxNorm", "NonNeg", "UnitNorm",
    "__tuple__", "__numpy__",
}  # fmt: skip
HARMLESS_MODULES = {
    "keras", "keras.layers", "keras.initializers", "keras.regularizers", "keras.constraints",
    "keras.src.models.functional",
}  # fmt: skip


def of_file(
    path: Path, suffix: str, chain: Chain, feed: Feed, ending: KerasLayer | None
) -> Original:
    if chain.backend == "theano":
        obstacle = "today's Keras does not flip Theano's kernels"
    elif not _safe_to_open(path, suffix, chain):
        obstacle = "the file holds things that we do not let Keras load"
    elif keras.config.image_data_format() != "channels_last":
        obstacle = "keras.json would give it another data_format"
    else:
        description = "the file as today's Keras runs it"
        return _as_it_came(lambda: _load(path, suffix), description, chain, feed, ending)
    return _rebuilt(obstacle, chain, feed, ending)


def of_live(model: Any, chain: Chain, feed: Feed, ending: KerasLayer | None) -> Original:
    return _as_it_came(lambda: model, "the Keras model itself", chain, feed, ending)


def _as_it_came(
    get: Callable[[], Any], description: str, chain: Chain, feed: Feed, ending: KerasLayer | None
) -> Original:
    if any("float16" in layer.dtype for layer in chain.layers):
        return _rebuilt("it computes in 16 bits, too coarse for a proof", chain, feed, ending)
    # Keras has no one exception for a model that it cannot open, or cannot run on a CPU.
    with contextlib.suppress(Exception), placed_on("cpu"):
        return _original(get(), description, feed, ending)
    return _rebuilt("today's Keras cannot run the original", chain, feed, ending)


def _rebuilt(obstacle: str, chain: Chain, feed: Feed, ending: KerasLayer | None) -> Original:
    description = (
        "today's Keras layers, given the settings and arrays that we read"
        f" ({obstacle}, so the proof rests on our reading of those)"
    )
    with placed_on("cpu"):
        return _original(build_stock_model(chain), description, feed, ending)


def _original(model: Any, description: str, feed: Feed, ending: KerasLayer | None) -> Original:
    def outputs(images: Array) -> Any:
        with placed_on("cpu"), warnings.catch_warnings(action="ignore"):
            return keras.tree.flatten(model(feed(images), training=False))[0]

    # Saturated probabilities prove little. Keras's softmax leaves its input on its output, for the
    # loss to use, and so we can have the logits without changing the model.
    trial = outputs(np.zeros((3, *feed.image_shape), np.float32))
    logarithms = ending is not None and ending.settings.get("activation") == "log_softmax"
    has_logits = ending is not None and not logarithms and hasattr(trial, "_keras_logits")

    def run(images: Array) -> Array:
        result = outputs(images)
        values = keras.ops.convert_to_numpy(result._keras_logits if has_logits else result)
        return (np.exp(values) if logarithms else values).reshape(len(images), -1)

    return Original(run, description, gives_probabilities=ending is not None and not has_logits)


def _safe_to_open(path: Path, suffix: str, chain: Chain) -> bool:
    if suffix == ".keras":
        with zipfile.ZipFile(path) as archive:  # Keras would unpack any other member.
            if sorted(archive.namelist()) != [files.CONFIG, "metadata.json", files.WEIGHTS]:
                return False
            if archive.getinfo("metadata.json").file_size > files.MAX_CONFIG_BYTES:
                return False
    # With compile=False, Keras skips the outermost model's optimiser and loss.
    values = nested_values({**chain.config, "compile_config": None})
    return all(_harmless(v) for v in values if isinstance(v, dict) and "class_name" in v)


def _harmless(entry: dict[str, Any]) -> bool:
    name, module = str(entry["class_name"]), str(entry.get("module", "keras"))
    if module == "tf_lenet.twin.lecun_layers":
        own = "scaled_tanh" if entry.get("config") == "tf_lenet>scaled_tanh" else name
        return (
            own in (*kinds.OURS, "scaled_tanh")
            and entry.get("registered_name") == f"tf_lenet>{own}"
        )
    return (
        name in HARMLESS
        and module in HARMLESS_MODULES
        and (entry.get("registered_name") in (None, name))
    )


def _load(path: Path, suffix: str) -> Any:
    twin.lecun_layers  # noqa: B018  (Keras can load our own layers once this has been imported.)
    # Keras tells the format by the name, and takes some paths for addresses, so it gets a copy.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = shutil.copyfile(path, Path(folder, f"model{suffix}"))
        return keras.saving.load_model(copy, compile=False, safe_mode=True)
