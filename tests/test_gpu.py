import sys

import numpy as np
import pytest
import tensorflow as tf
from helpers import ENGINES, REFERENCE, few_digits, mnist, started
from tensorflow.python.framework import kernels

import tf_lenet
from tf_lenet.datasets.dataset import Dataset

HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="TensorFlow sees no GPU")

# These only bring a step its inputs, or call a function whose own ops are checked.
PLUMBING = {"Placeholder", "FIFOQueueV2", "QueueEnqueueManyV2", "QueueDequeueV2"}


def has_gpu_kernel(node):
    def allows(constraint):
        attribute = node.attr[constraint.name]
        types = attribute.list.type or [attribute.type]
        return not types[0] or set(types) <= set(constraint.allowed_values.list.type)

    return any(
        kernel.device_type in ("GPU", "DEFAULT") and all(map(allows, kernel.constraint))
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )


def test_the_kernel_check_can_fail():
    with tf.Graph().as_default():
        assert has_gpu_kernel(tf.nn.relu(tf.zeros(1)).op.node_def) == tf.test.is_built_with_cuda()
        assert not has_gpu_kernel(tf.split(tf.zeros(3, tf.bool), [1, 2])[0].op.node_def)
        assert not has_gpu_kernel(tf.strings.as_string(tf.zeros(1)).op.node_def)


@pytest.mark.skipif(
    sys.platform != "linux" or not tf.test.is_built_with_cuda(),
    reason="this wheel has no GPU kernels",
)
@pytest.mark.parametrize("recipe", ["blog", "textbook", "lecun1998", "improved"])
@pytest.mark.parametrize("engine", ENGINES)
def test_every_op_of_a_training_step_has_a_gpu_kernel(engine, recipe):
    # With no GPU present, TensorFlow builds the GPU's graph and runs it on the CPU.
    data = Dataset(mnist().info, *few_digits())
    changes = {"batch_size": 8, "augment.symbols.erase": 4, "optimizer.momentum": 0.9}
    made, planner = started(engine, recipe, towers=1, device="gpu", data=data, **changes)
    assert np.isfinite(made.run_steps(planner.plan(0, 1)).losses).all()
    graph = (made.graph if engine == "v1" else made.traced_step.graph).as_graph_def()
    nodes = [
        *graph.node,
        *(node for function in graph.library.function for node in function.node_def),
    ]
    assert "Conv2DBackpropFilter" in {node.op for node in nodes}
    assert {node.op for node in nodes if not has_gpu_kernel(node)} <= PLUMBING


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_asking_for_a_missing_gpu_says_what_is_missing(refusal, tiny_flags):
    assert "No GPU can be used: " in refusal("train", *tiny_flags, "--device=gpu")


@needs_gpu
@pytest.mark.parametrize("engine", ENGINES)
def test_the_blog_trains_on_the_gpu(engine):
    record = tf_lenet.train(engine=engine, report=None).record
    assert (record.device, record.towers) == ("gpu", 1)
    assert record.test_accuracy > 0.97
    assert tf.config.experimental.get_memory_info("GPU:0")["peak"] > mnist().train_images.nbytes
    assert tf_lenet.load(device="cpu").evaluate()["accuracy"] == pytest.approx(
        record.test_accuracy, abs=3e-4
    )


@needs_gpu
def test_parity_holds_on_the_gpu(cli):
    assert cli("parity", f"--checkpoint={REFERENCE}", "--device=gpu", "--json").json["ok"]
