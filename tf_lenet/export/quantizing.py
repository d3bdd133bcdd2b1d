"""A TFLite file that computes in 8-bit whole numbers alone, as a microcontroller needs.

Each tensor stands for scale * (int8 - zero point). The converter picks those two numbers from the
range that the tensor takes on some sample images, which is called calibration.
"""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet import twin
from tf_lenet.arrays import Array, as_floats
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import NO_DATA
from tf_lenet.descriptions.layers import Dense, Rbf
from tf_lenet.descriptions.recipe import DEFAULT_VALIDATION
from tf_lenet.errors import LenetError
from tf_lenet.export.formats import tflite_converter
from tf_lenet.export.trained import Trained
from tf_lenet.lazy import litert
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.maths.lecun import digit_bitmaps
from tf_lenet.options import option
from tf_lenet.silence import silenced

log = logging.getLogger(__name__)

CALIBRATION_ROWS = 500
SEED = 0
# Some accuracy is the price of int8. To lose more than the first earns a warning, and a file that
# loses more than the second is no longer the same model.
NOTABLE_LOSS, MAX_LOSS = 0.01, 0.1
# The converter leaves the first in floats, and TFLite Micro lacks int8 ops that the others need.
FLOAT_ACTIVATIONS = "elu", "selu", "softplus"


def write_int8(model: Trained, path: Path) -> dict[str, Any]:
    """Writes the file, scores it in LiteRT, and returns the figures from before and after."""
    _check(model)
    data = model.dataset()
    sample = as_floats(data.train_images[calibration_rows(model, data)])
    with silenced():
        # The batch is fixed, because TFLite Micro cannot resize a tensor.
        converter = tflite_converter(_twin_for_int8(model), path, batch=1)
        bytes_before = len(converter.convert())
        path.write_bytes(_converted_to_int8(converter, sample))
        interpreter = litert.Interpreter(model_path=str(path))
        answers = _probabilities(interpreter, data.test_images)

    exact = model.engine.probabilities(data.test_images)
    before, after = (float(np.mean(p.argmax(axis=1) == data.test_labels)) for p in (exact, answers))
    fall = f"In int8 the test accuracy falls from {before:.2%} to {after:.2%}."
    if before - after > MAX_LOSS:
        raise LenetError(f"{fall} Nothing was written. Leave out {option('quantize')}.")
    if before - after > NOTABLE_LOSS:
        log.warning("%s This network does not suit 8 bits well.", fall)

    figures = {
        "dataset": data.info.name,
        "calibration_rows": len(sample),
        "bytes_before": bytes_before,
        "bytes_after": path.stat().st_size,
        "accuracy_before": before,
        "accuracy_after": after,
        "difference": float(np.abs(answers - exact).max()),
    }
    ends = {"input": interpreter.get_input_details(), "output": interpreter.get_output_details()}
    for end, (details,) in ends.items():
        figures[f"{end}_scale"], figures[f"{end}_zero_point"] = details["quantization"]
    return figures


def calibration_rows(model: Trained, data: Dataset) -> Array:
    """Rows of the training file, and none of those that were held out for validation."""
    record = model.record if data.info.fingerprint == model.data.fingerprint else None
    rows = (data.split_for(record.settings) if record else data.split(DEFAULT_VALIDATION)).training
    return np.random.default_rng(SEED).permutation(rows)[:CALIBRATION_ROWS]


def _check(model: Trained) -> None:
    if model.data.name == NO_DATA:
        raise LenetError(
            f"{option('quantize')} calibrates on training images, so it must know the model's data."
            f" Give {option('pixels')} as its script scaled them, such as"
            f" {option('pixels', '0..1')}, or {option('pixels', 'auto')} for what it states;"
            f" and {option('dataset', 'NAME')} unless that is mnist."
        )
    for layer in model.architecture.layers:
        if layer.activation in FLOAT_ACTIVATIONS:
            raise LenetError(
                f"Layer {layer.name} has the activation {layer.activation}, which cannot be written"
                f" in int8 for TFLite Micro. Leave out {option('quantize')}."
            )


def _twin_for_int8(model: Trained) -> Any:
    """The twin, with a dense layer in place of the 1998 output, which would be left in floats.

    Its logit -|x - b|^2 is 2 x.b - |x|^2 - |b|^2, for a bitmap b of 1 and -1. The last two terms
    are the same for every digit, so the softmax does not notice that they are gone.
    """
    network, weights = model.architecture, model.engine.get_state()
    *others, last = network.layers
    if isinstance(last, Rbf) and last.activation == "none":
        dense = Dense(name=last.name, bias=False)
        network = Architecture.build([*others, dense], network.input_shape, network.classes)
        weights = weights | {dense.weight_name("kernel"): 2 * digit_bitmaps().T}
    return twin.build_model(network, weights)


def _converted_to_int8(converter: Any, sample: Array) -> bytes:
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in sample)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def _probabilities(interpreter: Any, images: Array) -> Array:
    """Runs the file as a device would: one image at a time, in whole numbers."""
    interpreter.allocate_tensors()
    (given,), (taken,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = given["quantization"]
    answers = []
    for image in images:
        levels = np.clip(np.round(as_floats(image[None]) / scale) + zero_point, -128, 127)
        interpreter.set_tensor(given["index"], levels.astype(np.int8))
        interpreter.invoke()
        answers.append(interpreter.get_tensor(taken["index"])[0])
    scale, zero_point = taken["quantization"]
    return scale * (np.array(answers, np.float32) - zero_point)
