import collections
import json
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    COMMAND,
    ENGINES,
    PICTURES,
    REFERENCE,
    few_digits,
    mnist,
    relative_gap,
    run_process,
    same_arrays,
    started,
)
from tensorflow.python.framework import kernels

import tf_lenet
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.devices import trial
from tf_lenet.devices.arithmetic import exact_arithmetic

HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="TensorFlow sees no GPU")
# A stand-in device can be broken on request, and logs each time that it is opened or copied to.
needs_stand_in = pytest.mark.skipif(
    "stand_in_gpu" not in os.environ.get("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", ""),
    reason="needs the stand-in device: see docs/gpu.md",
)

# These only bring a step its inputs.
PLUMBING = {"Placeholder"}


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
    # With op determinism on, TensorFlow builds the loss without this op, which a GPU would refuse.
    assert "SoftmaxCrossEntropyWithLogits" not in {node.op for node in nodes}
    assert {node.op for node in nodes if not has_gpu_kernel(node)} <= PLUMBING


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_asking_for_a_missing_gpu_says_what_is_missing(refusal, tiny_flags):
    assert "No GPU can be used: " in refusal("train", *tiny_flags, "--device=gpu")


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_a_driver_whose_card_tensorflow_cannot_see_is_explained_in_its_words(tiny_flags, tmp_path):
    Path("nvidia-smi").write_text("#!/bin/sh")
    Path("nvidia-smi").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0"}
    done = run_process([*COMMAND, "train", *tiny_flags], **environment)
    assert (done.returncode, "device cpu" in done.stdout) == (0, True)
    assert done.stderr.startswith(
        "Using the CPU, since no GPU can be used: TensorFlow lists no card"
    )
    assert any(words in done.stderr for words in ("cuInit", "dlopen", "no CUDA support"))


def test_a_card_that_aborts_its_process_is_a_problem_with_a_reason(monkeypatch):
    fatal = "F0000 00:00:1.5 7 gpu_kernel_helper.h:1] Check failed: no kernel image is available"
    script = f"import os, sys; print({fatal!r}, file=sys.stderr); os.kill(os.getpid(), 9)"
    monkeypatch.setattr(trial, "SCRIPT", script)
    assert trial.Trial(0).problem.endswith("(-9); Check failed: no kernel image is available")


def test_hiding_the_cards_from_one_process_hides_none_from_its_children(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    script = """if True:
        import os, tf_lenet
        tf_lenet.load("pretrained", device="cpu", configure=True)
        print(os.environ.get("CUDA_VISIBLE_DEVICES"))
    """
    assert run_process([sys.executable, "-c", script]).stdout == "None\n"


def test_exact_arithmetic_holds_while_anyone_needs_it_and_leaves_no_mark(monkeypatch):
    def switches():
        with tf.Graph().as_default():
            try:
                deterministic = tf.random.normal([]) is None
            except RuntimeError:  # An unseeded random op.
                deterministic = True
        tf32 = tf.config.experimental.tensor_float_32_execution_enabled()
        return deterministic, tf32, os.environ["TF_ENABLE_WINOGRAD_NONFUSED"]

    monkeypatch.setenv("TF_ENABLE_WINOGRAD_NONFUSED", "1")
    tf.config.experimental.enable_tensor_float_32_execution(True)
    try:
        with exact_arithmetic():
            with exact_arithmetic():
                pass
            assert switches() == (True, False, "0")
        assert switches() == (False, True, "1")
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(False)


@needs_gpu
@pytest.mark.parametrize("engine", ENGINES)
def test_the_blog_trains_on_the_gpu_and_is_read_on_the_cpu(engine):
    record = tf_lenet.train(engine=engine, steps=200, device="gpu", report=None).record
    assert (record.device, record.towers) == ("gpu", 1)
    assert record.test_accuracy > 0.9
    on_cpu = tf_lenet.load(device="cpu").evaluate()
    assert on_cpu["loss"] == pytest.approx(record.test_loss, rel=1e-4)


@needs_gpu
@pytest.mark.parametrize("engine", ENGINES)
def test_the_gpu_computes_what_tensorflow_1_recorded(engine):
    # One step only: later, a pooling tie that rounding decides can part two correct trainings.
    trace = np.load(REFERENCE / "training_trace.npz")
    initial = {key.split("/")[1]: trace[key] for key in trace if key.startswith("initial/")}
    made, _ = started(engine, towers=1, weights=initial, device="gpu")
    plan = {"rate": np.ones(1, np.float32), "rows": trace["train_rows"][:1].astype(np.int64)}
    step = made.run_steps(plan | {"keep_dropout": trace["keep_masks"][:1].astype(bool)}, True)
    assert step.losses[0] == pytest.approx(trace["losses"][0], rel=1e-5)
    for name in initial:
        assert relative_gap(step.gradients[name], trace[f"gradient_1/{name}"]) <= 2e-5, name

    logits = tf_lenet.load(REFERENCE, engine=engine, device="gpu").logits(mnist().test_images)
    assert np.abs(logits - np.load(REFERENCE / "activations.npz")["test_logits"]).max() <= 5e-5


@needs_gpu
@pytest.mark.parametrize("recipe", ["blog", "lecun1998", "improved"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_seed_repeats_on_the_gpu(engine, recipe, small_data):
    settings = {"data_dir": small_data, "steps": 5, "batch_size": 16, "checkpoint_dir": None}
    first, again = (
        tf_lenet.train(recipe, engine=engine, device="gpu", report=None, **settings)
        for _ in range(2)
    )
    assert same_arrays(first.weights, again.weights)


@needs_gpu
@pytest.mark.parametrize("engine", ENGINES)
def test_scoring_on_the_gpu_works_in_chunks(engine):
    model = tf_lenet.load("pretrained", engine=engine, device="gpu")
    tracemalloc.start()
    model.logits(mnist().train_images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60000 * 784 * 4 / 2  # Half of what the images would take as floats.


@needs_gpu
def test_parity_and_export_hold_on_the_gpu(cli):
    flags = [f"--checkpoint={REFERENCE}", "--device=gpu", "--json"]
    assert cli("parity", *flags).json["ok"]
    assert cli("export", *flags).json["difference"] <= 1e-5


@needs_gpu
def test_a_sweep_trains_on_the_gpu(cli, tiny_flags):
    runs = cli("sweep", *tiny_flags, "--seeds=2", "--device=gpu", "--json").json["runs"]
    assert [run["device"] for run in runs] == ["gpu", "gpu"]


def logged(*arguments, **environment):
    """Runs a process, and gives the stand-in's log of it as (process, event, card or bytes)."""
    Path("log").write_text("")
    done = run_process(arguments, GPU_LOG=Path("log").absolute(), **environment)
    assert done.returncode == 0, done.stderr
    return [tuple(line.split()) for line in Path("log").read_text().splitlines()]


@needs_stand_in
@pytest.mark.parametrize("recipe", ["blog", "fast"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_step_copies_nothing_to_or_from_the_card(engine, recipe, small_data, monkeypatch):
    def copies(steps):
        monkeypatch.setenv("GPU_LOG", str(log := Path(f"log{steps}").absolute()))
        settings = {"data_dir": small_data, "batch_size": 8, "checkpoint_dir": None}
        tf_lenet.train(recipe, engine=engine, steps=steps, device="gpu", report=None, **settings)
        return log.read_text().count("load")

    _, short, long = map(copies, [1, 200, 400])  # The first run also tries the card.
    assert 0 < (long - short) / 200 < 0.2


@needs_stand_in
def test_the_cpu_device_opens_no_card_in_any_command(tiny_flags):
    lines = [
        ["train", "--engine=keras", *tiny_flags],
        ["sweep", "--engine=keras", "--seeds=2", *tiny_flags],
        ["evaluate", f"--checkpoint={REFERENCE}"],
        ["predict", "--engine=keras", str(PICTURES / "readable" / "2_ordinary.png")],
        ["parity"],
        ["plot"],
        ["export", "--format=onnx"],
    ]
    script = f"""if True:
        from tf_lenet.cli.main import run
        assert not any(run([*line, "--device=cpu"]) for line in {lines!r})
    """
    assert logged(sys.executable, "-c", script) == []
    assert logged(*COMMAND, "evaluate", "--device=gpu") != []


@needs_stand_in
def test_a_broken_card_is_explained_and_the_cpu_is_used(tiny_flags):
    done = run_process(
        [*COMMAND, "train", *tiny_flags, "--engine=keras"], GPU_BROKEN=1, GPU_CARDS=1
    )
    assert (done.returncode, "device cpu" in done.stdout) == (0, True)
    assert done.stderr.startswith("Using the CPU, since no GPU can be used: No BLAS for stream")
    for command in "train", "sweep":
        done = run_process(
            [*COMMAND, command, *tiny_flags, "--device=gpu"], GPU_BROKEN=1, GPU_CARDS=1
        )
        assert done.returncode == 1
        assert done.stderr.splitlines()[-1].startswith("Error: No GPU can be used: No BLAS")


@needs_stand_in
def test_python_falls_back_too_and_leaves_the_callers_cards_visible(tiny):
    script = f"""if True:
        import numpy as np, tensorflow as tf, tf_lenet
        for engine in {ENGINES}:
            model = tf_lenet.train({str(tiny["recipe"])!r}, engine=engine, checkpoint_dir=None)
            model.activations(np.zeros((28, 28)))
            cards = tf.config.get_visible_devices("GPU")
            print(model.device, model.to_keras().count_params(), len(cards))
    """
    done = run_process([sys.executable, "-c", script], GPU_BROKEN=1, GPU_CARDS=1)
    assert done.stdout == "cpu 1342 1\n" * 2, done.stderr


@needs_stand_in
def test_a_card_that_the_caller_has_chosen_stays_chosen():
    script = """if True:
        import tensorflow as tf, tf_lenet
        tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[1], "GPU")
        assert tf_lenet.load("pretrained", configure=True).device == "gpu"
    """
    log = logged(sys.executable, "-c", script, GPU_CARDS=2)
    assert {card for _, event, card in log if event == "open_card"} == {"1"}


@needs_stand_in
def test_train_opens_one_card_and_a_sweep_gives_each_process_one(tiny_flags):
    def cards_of_trainers(log):
        # Unlike the trial of a card, a training sends it the 400 training images.
        trainers = {process for process, *event in log if event == ["upload", str(400 * 784)]}
        cards = collections.defaultdict(set)
        for process, event, card in log:
            if event == "open_card" and process in trainers:
                cards[process].add(card)
        return sorted(map(sorted, cards.values()))

    assert cards_of_trainers(logged(*COMMAND, "train", *tiny_flags, GPU_CARDS=2)) == [["0"]]
    sweep = [*COMMAND, "sweep", *tiny_flags, "--seeds=6"]
    three = logged(*sweep, GPU_CARDS=3, LOKY_MAX_CPU_COUNT=1)
    assert cards_of_trainers(three) == [["0"], ["1"], ["2"]]
    records = [json.loads(path.read_text()) for path in Path("sweep/runs").glob("*/run.json")]
    assert [record["device"] for record in records] == ["gpu"] * 6


@needs_stand_in
def test_many_cores_put_only_two_processes_on_a_card(cli, tiny_flags, monkeypatch):
    monkeypatch.setenv("GPU_CARDS", "1")
    monkeypatch.setenv("GPU_LOG", str(Path("log").absolute()))
    monkeypatch.setattr("tf_lenet.training.workers.cores", lambda: 3)
    cli("sweep", *tiny_flags, "--seeds=4")
    lines = Path("log").read_text().splitlines()
    assert len({line.split()[0] for line in lines if line.endswith(f"upload {400 * 784}")}) == 2
