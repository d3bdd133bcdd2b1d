"""`export --quantize=int8`."""

import dataclasses
import os

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from helpers import LEGACY, mnist
from test_export_networks import every_layer, network

import tf_lenet
from tf_lenet.export.exporting import Export
from tf_lenet.export.quantizing import FLOAT_ACTIVATIONS, calibration_rows


def opened(path):
    """With the plain kernels that TFLite Micro has too, once it is seen to suit that."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(path, experimental_op_resolver_type=resolver)
    for tensor in interpreter.get_tensor_details():
        assert tensor["dtype"] in (np.int8, np.int32)  # Biases and shapes are int32.
        assert -1 not in tensor["shape_signature"]
    return interpreter.get_signature_runner()


def on_few_test_images(model):
    few = {"test_images": mnist().test_images[:50], "test_labels": mnist().test_labels[:50]}
    model.dataset = lambda: dataclasses.replace(mnist(), **few)
    return model


def test_pretrained_loses_at_most_a_tenth_of_a_point(cli):
    result = cli("export", "--checkpoint=pretrained", "--quantize=int8", "--json").json
    assert result["bytes_after"] == os.path.getsize("LeNet-5.tflite") < result["bytes_before"] / 3
    assert result["accuracy_before"] == tf_lenet.load("pretrained").record.test_accuracy
    assert result["accuracy_after"] >= result["accuracy_before"] - 0.001
    assert (result["input_scale"], result["input_zero_point"]) == (pytest.approx(1 / 255), -128)

    run, images = opened("LeNet-5.tflite"), (mnist().test_images.astype(int) - 128).astype(np.int8)
    answers = [np.argmax(*run(images=image[None]).values()) for image in images]
    accuracy = np.mean(answers == mnist().test_labels)
    assert accuracy == pytest.approx(result["accuracy_after"], abs=3e-4)


def test_every_layer_type_is_written_in_whole_numbers():
    model = on_few_test_images(every_layer(without=FLOAT_ACTIVATIONS))
    result = Export(None, None, force=False, quantize="int8").write(model)
    opened(result["output"])
    assert result["difference"] < 0.06


def test_it_calibrates_on_no_validation_row(run_folder):
    for model in network({"type": "flatten"}), tf_lenet.load():
        rows, held_out = calibration_rows(model, model.dataset()), model.dataset().split(5000)[1]
        assert len(held_out) and not set(rows) & set(held_out)
        assert np.array_equal(rows, calibration_rows(model, model.dataset()))


def test_a_network_that_int8_ruins_is_refused():
    model = on_few_test_images(tf_lenet.load("pretrained"))
    # One huge map, which nothing reads, leaves no levels for the others.
    model.weights["b_conv1"] = model.weights["b_conv1"] + np.float32([1e4, 0, 0, 0, 0, 0])
    model.weights["w_conv2"] = model.weights["w_conv2"] * np.float32([0, 1, 1, 1, 1, 1])[:, None]
    with pytest.raises(tf_lenet.LenetError, match="accuracy falls"):
        Export(None, None, force=False, quantize="int8").write(model)
    assert not os.listdir()


def test_an_activation_with_no_int8_form_is_refused_by_name():
    with pytest.raises(tf_lenet.LenetError, match="n2 has the activation elu"):
        Export(None, None, force=False, quantize="int8").write(every_layer())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--format=onnx"], "only tflite"),
        (["--output=model.onnx"], "would pass for"),
        (["--checkpoint=pretrained", "--dataset=none"], "needs data"),
        ([f"--checkpoint={LEGACY / 'padded_to_32'}"], "--pixels=0..1"),
    ],
)
def test_refusals(refusal, flags, message):
    assert message in refusal("export", "--quantize=int8", *flags)
    assert not os.listdir()


def test_a_strangers_model_is_calibrated_with_its_pixels(cli):
    flags = [f"--checkpoint={LEGACY / 'padded_to_32'}", "--pixels=-1..1", "--quantize=int8"]
    *words, before, after = cli("export", *flags).out.splitlines()
    assert "zero point -128" in " ".join(words)
    before, after = (float(line.split()[-1].rstrip("%")) for line in (before, after))
    assert after > before - 0.5 > 80
