import gc
import inspect
import json
import platform
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import COMMAND, ENGINES, LEGACY, ROOT, mnist, run_process

import tf_lenet
from tf_lenet import LenetError
from tf_lenet.datasets.published import SHIPPED_MNIST

IMAGES, LABELS = mnist().test_images[:5], mnist().test_labels[:5]


@pytest.fixture(scope="module", params=ENGINES)
def model(request):
    return tf_lenet.load("pretrained", engine=request.param)


def test_every_form_of_input_gives_the_same_answer(model):
    expected = model.predict(IMAGES)
    assert expected.argmax(axis=1).tolist() == LABELS.tolist()
    for pixels in IMAGES, IMAGES / 255, IMAGES / np.float32(255), IMAGES.astype(int):
        for shape in (784,), (28, 28), (28, 28, 1):
            many = pixels.reshape(5, *shape)
            np.testing.assert_allclose(model.predict(many), expected, atol=1e-6)
            np.testing.assert_allclose(model.predict(many[0].tolist()), expected[:1], atol=1e-6)
    assert model.predict(IMAGES[:0]).shape == (0, 10)
    assert model.activations(IMAGES[:0])["conv1"].shape == (0, 28, 28, 6)
    assert model.evaluate(IMAGES, np.eye(10)[LABELS])["correct"] == 5
    assert model.activations(IMAGES[0])["conv1"].shape == (1, 28, 28, 6)
    np.testing.assert_allclose(model.to_keras()(IMAGES / 255), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (IMAGES.astype(float), "from 0 to 255"),
        (IMAGES / 127.5 - 1, "from -1 to 1"),
        (IMAGES * np.nan, "nan"),
        (IMAGES.astype(int) * 257, "to 65535"),
        ((IMAGES > 127).astype(np.uint8), r"astype\(bool\)"),
        ((IMAGES > 127).astype(int).tolist(), r"astype\(bool\)"),
        ("photo.png", "array of numbers, not str"),
        (None, "array of numbers, not NoneType"),
        ([IMAGES[0], IMAGES[1, 1:]], "differ in size"),
        (np.zeros((2, 32, 32)), "28x28x1"),
    ],
)
def test_bad_input_gets_an_error(model, images, message):
    with pytest.raises(LenetError, match=message):
        model.predict(images)


@pytest.mark.parametrize(
    "labels",
    [LABELS[:4], LABELS + 10, LABELS + 0.5, None, np.zeros((5, 10)), ["7"] * 4, [[1], [1, 2]]],
)
def test_bad_labels_get_an_error(model, labels):
    with pytest.raises(LenetError, match="label"):
        model.evaluate(IMAGES, labels)


def test_booleans_are_black_and_white(model):
    assert np.array_equal(model.logits(IMAGES > 127), model.logits((IMAGES > 127) * 255))
    assert model.evaluate(IMAGES > 127, LABELS)["correct"] == 5


@pytest.mark.parametrize("engine", ENGINES)
def test_a_change_to_the_weights_reaches_every_method(engine):
    model = tf_lenet.load("pretrained", engine=engine)
    assert model.evaluate(IMAGES, LABELS)["correct"] == 5
    model.weights["b_fc3"][3] += 100
    assert model.evaluate(IMAGES, [3] * 5)["correct"] == 5
    model.weights["b_fc3"] = np.eye(10)[8] * 100
    for answers in model.activations(IMAGES)["logits"], model.to_keras()(IMAGES / 255):
        assert np.argmax(answers, axis=1).tolist() == [8] * 5

    model.weights["b_fc3"] = np.zeros(9)
    with pytest.raises(LenetError, match=r"b_fc3 has the shape \(9,\)"):
        model.predict(IMAGES)


@pytest.mark.parametrize(("factor", "message"), [(np.nan, "w_fc2 holds NaN"), (1e30, "logits are")])
def test_logits_that_are_no_numbers_get_no_score(factor, message):
    model = tf_lenet.load("pretrained")
    for name in "w_fc2", "w_fc3":
        model.weights[name] *= factor
    for arguments in [], [IMAGES, LABELS]:
        with pytest.raises(LenetError, match=message):
            model.evaluate(*arguments)
    with pytest.raises(LenetError, match=message):
        model.activations(IMAGES)


PUBLIC_FUNCTIONS = {
    "train": lambda: tf_lenet.train,
    "load": lambda: tf_lenet.load,
    "configure": lambda: tf_lenet.configure,
    "build_graph": lambda: tf_lenet.v1.build_graph,
    "build_twin": lambda: tf_lenet.twin.build_twin,
}


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_a_wrong_type_in_any_argument_is_named(name):
    function = PUBLIC_FUNCTIONS[name]()
    parameters = inspect.signature(function).parameters
    assert parameters
    for parameter in parameters:
        for value in object(), {1}, b"x", ["a", "b"]:
            if isinstance(value, list) and "list" in str(parameters[parameter].annotation):
                continue
            with pytest.raises(LenetError, match=f"{parameter} must be"):
                function(**{parameter: value})


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("train", {"steps": "5"}, "steps must be a whole number or None, not '5'"),
        ("train", {"show": True}, "no argument show"),
        ("train", {"checkpoint_dir": ""}, "checkpoint_dir is empty"),
        ("train", {"seed": True}, "seed must be a whole number"),
        ("train", {"towers": 1.5}, "towers must be a whole number"),
        ("train", {"resume": "no"}, "resume must be True or False"),
        ("train", {"save_every": float("nan")}, "0 seconds or more"),
        ("build_graph", {"input_shape": (28, 28)}, "height, width, channels"),
        ("build_twin", {"classes": 0}, "at least 1"),
        ("build_twin", {"seed": -1}, "seed"),
        ("configure", {"threads": 0}, "1 or more"),
    ],
)
def test_wrong_values_are_named(name, arguments, message):
    with pytest.raises(LenetError, match=message):
        PUBLIC_FUNCTIONS[name]()(**arguments)


def test_configure_and_a_training_leave_no_mark_on_their_caller(tiny):
    script = f"""if True:
        import gc, multiprocessing, os, threading, weakref
        class Cycle:
            pass
        cycle = Cycle()
        cycle.itself, alive = cycle, weakref.ref(cycle)

        import tf_lenet
        tf_lenet.configure()
        tf_lenet.train({str(tiny["recipe"])!r}, data_dir={str(tiny["data_dir"])!r})
        from tensorflow.keras.layers import Dense
        multiprocessing.set_start_method("spawn")  # This fails once anything has chosen one.
        del cycle
        gc.collect()
        import matplotlib
        print(alive(), threading.active_count(), os.environ["MPLBACKEND"], matplotlib.get_backend())
    """
    done = run_process([sys.executable, "-c", script], MPLBACKEND="svg")
    assert done.stdout == "None 1 svg svg\n", done.stderr


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The settings are glibc's.")
def test_training_steps_reuse_their_memory():
    script = """if True:
        import resource, tf_lenet
        tf_lenet.configure(threads=2)
        from helpers import started
        engine, planner = started("v1", "improved", towers=4)
        for steps in 4, 4, 4:
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            engine.run_steps(planner.plan(0, steps))
        print((resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) // steps)
    """
    done = run_process([sys.executable, "-c", script], ROOT / "tests", CUDA_VISIBLE_DEVICES=-1)
    # New pages in a step. With glibc's own settings, there are over 4,000.
    assert int(done.stdout) < 2000, done.stderr


def test_a_message_names_what_its_reader_can_type(refusal, tiny):
    mistakes = {
        'checkpoint="pretrained"': lambda: tf_lenet.load(),
        'dataset="mnist"': lambda: tf_lenet.train(dataset="kmnist", data_dir=SHIPPED_MNIST),
        "copy=3 names none": lambda: tf_lenet.load(LEGACY / "padded_to_32", copy=3),
        "`learning_rate` below": lambda: tf_lenet.train(**tiny, learning_rate=1e30),
        "force=True": lambda: tf_lenet.train(**tiny, checkpoint_dir="."),
    }
    for advice, mistake in mistakes.items():
        Path("history.csv").write_text("mine")
        with pytest.raises(LenetError, match=advice) as error:
            mistake()
        assert "--" not in str(error.value)
    assert "--dataset=mnist" in refusal("train", "--dataset=kmnist", f"--data_dir={SHIPPED_MNIST}")


def test_numpy_numbers_serve_as_settings(tiny):
    numbers = {"seed": np.int64(3), "steps": np.int32(2), "learning_rate": np.float32(0.5)}
    tf_lenet.train(**tiny, **numbers, towers=np.int64(1), report=None)
    record = tf_lenet.load().record
    assert (record.seed, record.steps, record.settings.optimizer.learning_rate) == (3, 2, 0.5)


def test_load_scores_the_data_that_it_is_told_to(small_data):
    result = tf_lenet.load("pretrained", dataset="kmnist", data_dir=small_data).evaluate()
    assert (result["dataset"], result["total"]) == ("kmnist", 100)


@pytest.mark.parametrize("engine", ENGINES)
def test_scoring_works_in_chunks(engine):
    model = tf_lenet.load("pretrained", engine=engine, device="cpu")  # A GPU's chunks are larger.
    model.logits(IMAGES)
    tracemalloc.start()
    model.logits(mnist().train_images[:20000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20000 * 784 * 4 / 4  # A quarter of what the images would take as floats.


@pytest.mark.parametrize("engine", ENGINES)
def test_repeated_calls_leak_no_graphs_or_sessions(tiny, engine):
    def use():
        tf_lenet.train(**tiny, engine=engine, report=None).predict(IMAGES)
        model = tf_lenet.load(engine=engine)
        model.activations(IMAGES)
        model.predict(IMAGES)
        return model

    def census():
        for _ in range(3):  # Functions and their graphs are freed in stages.
            gc.collect()
        return sum(
            type(o).__name__ in ("Graph", "LeNetGraph", "FuncGraph", "Session")
            for o in gc.get_objects()
        )

    use()  # The first use fills TensorFlow's caches.
    before = census()
    model = use()
    assert census() > before  # So a model that stayed alive would be counted.
    del model
    assert census() <= before
    assert not tf.compat.v1.get_default_graph().get_operations()


def test_without_configure_the_callers_settings_stay_and_results_are_right(monkeypatch):
    for name in "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS", "KERAS_BACKEND":
        monkeypatch.delenv(name, raising=False)
    script = """if True:
        import logging, os, keras, numpy as np, tensorflow as tf
        from absl import flags
        own = keras.Sequential([keras.layers.Dense(2)])
        own(np.ones((1, 3)))

        def settings():
            threads = tf.config.threading.get_intra_op_parallelism_threads()
            tf32 = tf.config.experimental.tensor_float_32_execution_enabled()
            logs = logging.root.level, list(logging.root.handlers), tf.get_logger().level
            return dict(os.environ), threads, tf32, logs, set(flags.FLAGS), tf.executing_eagerly()

        before = settings()
        import tf_lenet
        assert tf_lenet.train(steps=200, report=None).evaluate()["accuracy"] > 0.85
        assert tf_lenet.load("pretrained", engine="keras").evaluate()["accuracy"] >= 0.995
        assert settings() == before
        assert own(np.ones((1, 3))).numpy().shape == (1, 2)
    """
    done = run_process([sys.executable, "-c", script])
    assert done.returncode == 0, done.stderr


def test_a_keras_json_with_other_defaults_changes_nothing(tmp_path, run_folder, monkeypatch):
    monkeypatch.delenv("KERAS_BACKEND")
    settings = {"backend": "jax", "image_data_format": "channels_first", "floatx": "float16"}
    Path("keras.json").write_text(json.dumps(settings))
    done = run_process([*COMMAND, "parity"], KERAS_HOME=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["The engines agree."]), (
        done.stderr
    )


def examples(language):
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    found = [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in pages
        for index, code in enumerate(re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S))
    ]
    assert found  # With none, pytest would skip the test.
    return found


@pytest.mark.parametrize("code", examples("python"))
def test_the_docs_python_examples_print_what_they_say(code, capsys):
    exec(code, {})
    said = re.findall(r"print\(.*\)  # (.+)", code)
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) == len(said) > 0
    for line, claim in zip(printed, said, strict=True):
        assert line.startswith(claim[:-3]) if claim.endswith("...") else line == claim


@pytest.mark.parametrize("code", examples("toml"))
def test_the_docs_recipes_build(code, cli):
    Path("own.toml").write_text(code)
    assert cli("summary", "--recipe=own.toml", "--json").json["parameters"] > 0
