import sys
from pathlib import Path

import pytest
from helpers import run_process
from msgspec.structs import replace

from tf_lenet.descriptions.recipe_files import built_in_names, load_recipe

PARAMETERS = {
    "blog": 107_786, "fast": 107_786, "best": 107_786, "blog_prose": 44_426, "tutorial": 44_426,
    "tutorial_32": 61_706, "textbook": 61_706, "lecun1998": 60_000, "improved": 472_634,
    "fine_tune": 107_786,
}  # fmt: skip


def own(text, name="own.toml"):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize("name", built_in_names())
def test_parameter_counts_and_printing(cli, name):
    assert cli("summary", f"--recipe={name}", "--json").json["parameters"] == PARAMETERS[name]
    copy = load_recipe(own(cli("recipes", name).out))
    assert replace(copy, name=name) == load_recipe(name)
    assert name in [line.split()[0] for line in cli("recipes").out.splitlines() if line.strip()]


def test_the_1998_layers_have_the_papers_parameters(cli):
    layers = cli("summary", "--recipe=lecun1998", "--json").json["layers"]
    counts = {layer["name"]: layer["parameters"] for layer in layers if layer["parameters"]}
    assert counts == {"C1": 156, "S2": 12, "C3": 1516, "S4": 32, "C5": 48120, "F6": 10164}


def test_summary_takes_its_sizes_from_the_data(cli):
    conv1, *_, last = cli("summary", "--recipe=blog", "--dataset=cifar100", "--json").json["layers"]
    assert (conv1["input_shape"], conv1["multiply_adds"]) == ([32, 32, 3], 32 * 32 * 6 * 75)
    assert last["output_shape"] == [100]


def test_a_file_changes_adds_retypes_and_removes_layers():
    recipe = load_recipe(own("""
        extends = "blog"
        activation = "tanh"
        epochs = 2
        optimizer.type = "sgd"
        [layers]
        conv1.kernel = [3, 5]
        pool1.type = "average_pool"
        conv3 = { type = "conv", filters = 8, kernel = 3, after = "pool2" }
        fc2.remove = true
    """))  # fmt: skip
    layers = {layer.name: layer for layer in recipe.layers}
    assert " ".join(layers) == "conv1 pool1 conv2 pool2 conv3 flatten fc1 dropout fc3"
    assert (layers["conv1"].kernel, layers["pool1"].type) == ((3, 5), "average_pool")
    assert (layers["fc1"].activation, layers["fc3"].activation) == ("tanh", "none")
    assert (recipe.name, recipe.steps, recipe.epochs) == ("own", None, 2)
    assert (recipe.optimizer.type, recipe.optimizer.learning_rate) == ("sgd", 1e-3)


def test_a_network_of_layer_tables_in_the_home_folder(monkeypatch, tmp_path):
    own("""
        steps = 1
        activation = "tanh"
        layers.flat.type = "flatten"
        layers.hidden = { type = "dense", units = 9, activation = "relu" }
        layers.out.type = "dense"
    """)
    monkeypatch.setenv("HOME", str(tmp_path))
    layers = load_recipe("~/own.toml").layers
    assert [layer.activation for layer in layers] == ["none", "tanh", "none"]


def test_extends_is_relative_to_the_file():
    Path("sub").mkdir()
    own('extends = "blog"\nsteps = 7', "sub/parent.toml")
    assert load_recipe(own('extends = "parent.toml"', "sub/child.toml")).steps == 7


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_notepad_saves_them(encoding):
    Path("own.toml").write_bytes('# 实验\r\nextends = "blog"\r\nsteps = 5\r\n'.encode(encoding))
    assert load_recipe("own.toml").steps == 5


MISTAKES = {
    "stepz = 5": "Unknown key `stepz`",
    'steps = "many"': "`steps`",
    "steps = 5\nepochs = 5": "one of `steps` and `epochs`",
    "optimizer.learning_rate = nan": "`optimizer.learning_rate`",
    "layers.conv1.kernal = 3": "`kernal` - at `layers.conv1`",
    "layers.conv2.kernel = 15": "conv2: its 15x15 kernel is larger than its 14x14 input",
    "layers.conv2.kernel = 0": "`layers.conv2.kernel`",
    "layers.conv9.kernel = 3": "no layer conv9",
    'layers.fc1.activation = "rleu"': "`layers.fc1.activation`",
    'layers.fc1.type = "dence"': "`layers.fc1.type`",
    "layers.flatten.remove = true": "fc1: its input is 7x7x16",
    "layers.fc3.units = 7": "the data has 10 classes",
    "layers.fc1.units = 1_000_000": "most in fc1; the limit is 50,000,000",
    "batch_size = 1_000_000": "the limit is 500,000,000",
    "augment.symbols.mirror = true": "mirrored digit",
    'activation = "bogus"': "`activation`. Use none, relu, relu6,",
    'optimizer.type = "adamw"': "`optimizer.type`. Use adam, muon, sgd.",
    'layers.conv1.padding = "full"': "`layers.conv1.padding`. Use same, valid.",
    'layers.pool1.type = "maxpool"': "max_pool, average_pool",
    "layers = 3": "`layers`",
    "layers.conv1 = 3": "`layers.conv1`",
    "steps 5": "not valid TOML",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_a_mistake_is_named(refusal, text, message):
    assert message in refusal("train", "--recipe=" + own(f'extends = "blog"\n{text}'))


def test_words_may_be_spelled_as_papers_and_libraries_spell_them():
    text = """extends = "tutorial"
        description = "Kept As It Is"
        activation = "Tanh"
        optimizer.type = "SGD"
        layers.C3 = { type = "Conv", filters = 2, kernel = 3, padding = "SAME", after = "pool2" }
        layers.C4 = { type = "activation", activation = "ReLU", after = "C3" }"""
    recipe = load_recipe(own(text))
    layers = {layer.name: layer for layer in recipe.layers}
    assert (recipe.description, recipe.optimizer.type) == ("Kept As It Is", "sgd")
    assert (layers["C3"].padding, layers["C4"].activation) == ("same", "relu")
    assert layers["fc1"].activation == "tanh"


@pytest.mark.parametrize(("word", "message"), [("bogus", "Use none, relu"), ("tanh", "do nothing")])
def test_an_activation_for_a_network_that_has_none(refusal, word, message):
    assert message in refusal("recipes", own(f'extends = "tutorial_32"\nactivation = "{word}"'))


def test_a_circle_of_extends_is_refused(refusal):
    assert "circle" in refusal("recipes", own('extends = "own.toml"'))


def test_refusals_and_light_commands_never_import_tensorflow():
    own('extends = "blog"\nlayers.conv2.kernel = 15')
    script = """if True:
        import gc, sys
        from tf_lenet.cli.main import run
        gc.set_threshold(10)  # Some type annotations make msgspec crash in the collector.
        lines = [
            "train --recipe=own.toml", "train --recipe=own.toml --dataset=cifar10 --steps=0",
            "train --sed=1", "train --resume", "evaluate", "predict x.png", "export --format=pdf",
            "sweep --vary=nothing=1", "--help", "train --help", "recipes",
            "summary --recipe=textbook", "summary --checkpoint=pretrained",
        ]
        statuses = []
        for line in lines:
            statuses.append(run(line.split()))
            gc.set_threshold(700)
        print(statuses, "tensorflow" in sys.modules)
    """
    done = run_process([sys.executable, "-c", script])
    assert done.stdout.splitlines()[-1] == f"{[1] * 8 + [0] * 5} False", done.stderr
