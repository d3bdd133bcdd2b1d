"""A setting takes effect, or is refused if the user set it."""

from pathlib import Path

import pytest
from helpers import PICTURES

from tf_lenet.datasets.catalogue import describe
from tf_lenet.descriptions.idle_settings import refuse_idle_settings
from tf_lenet.descriptions.recipe_files import (
    built_in_names,
    load_lineage,
    load_recipe,
    recipe_as_toml,
)
from tf_lenet.errors import LenetError

ONE_LAYER = 'layers = [{ name = "flat", type = "flatten" }, { name = "out", type = "dense" }]'
PAD = 'layers.pad = {{ type = "pad", size = {}, after = "input" }}'

IDLE = {
    "optimizer.momentum = 0.9": "optimizer.momentum",
    "optimizer.muon_rounds = 5": "optimizer.muon_rounds",
    "optimizer.adam_learning_rate = 0.1": "optimizer.adam_learning_rate",
    'optimizer = { type = "sgd", beta1 = 0.5 }': "optimizer.beta1",
    'optimizer = { type = "sgd", epsilon = 1e-7 }': "optimizer.epsilon",
    f'optimizer.type = "muon"\n{ONE_LAYER}': "optimizer.type",
    f'start.conv = "lecun_uniform"\n{ONE_LAYER}': "start.conv",
    'start = { conv = "he_normal", dense = "he_normal", sigma = 1 }': "start.sigma",
    "loss.j = 1": "loss.j",
    "batch_norm_groups = 4": "batch_norm_groups",
    "augment.objects.mirror = true": "augment.objects.mirror",
    'dataset = "cifar10"\naugment.symbols.shift = 2': "augment.symbols.shift",
    'dataset = "kmnist"\naugment.european = 0.5': "augment.european",
    "augment.symbols.shift = 0.9": "augment.symbols.shift",
    PAD.format(2): "layers.pad.size",
    PAD.format(28): "layers.pad.size",
    PAD.format([32, 20]): "layers.pad.size",
}


def judge(text, dataset="mnist"):
    Path("own.toml").write_text(text)
    refuse_idle_settings(load_lineage("own.toml"), describe(dataset))


@pytest.mark.parametrize(("text", "key"), IDLE.items())
def test_an_idle_setting_is_refused(refusal, text, key):
    Path("own.toml").write_text(f'extends = "blog"\n{text}')
    assert f"`{key}` would have no effect" in refusal("train", "--recipe=own.toml")


def test_so_it_is_with_ones_own_data_and_a_recipe_that_extends_none(refusal, small_data):
    Path("own.toml").write_text(f"steps = 1\naugment.objects.mirror = true\n{ONE_LAYER}")
    error = refusal("train", "--recipe=own.toml", f"--data_dir={small_data}")
    assert "idx:few is distorted by `augment.symbols`" in error


@pytest.mark.parametrize(
    "text",
    [
        'extends = "blog"\noptimizer = { type = "sgd", momentum = 0.9 }',
        'extends = "blog"\naugment.symbols = { shift = 0.9, rotation = 0.1 }',
        f'extends = "blog"\n{PAD.format(32)}',
        'extends = "fast"\noptimizer.type = "adam"',
        'extends = "fast"\noptimizer = { type = "adam", momentum = 0 }',
        f'extends = "best"\n{ONE_LAYER}',
    ],
)
def test_settings_that_work_or_are_inherited_pass(cli, small_data, text):
    Path("own.toml").write_text(text)
    flags = ["--recipe=own.toml", f"--data_dir={small_data}", "--steps=1", "--json"]
    assert cli("train", *flags).json["finished"]


@pytest.mark.parametrize("name", built_in_names())
def test_a_printed_copy_passes_on_any_data_until_an_idle_setting_is_changed(name):
    printed = recipe_as_toml(load_recipe(name))
    edited = printed.replace('"muon"', '"sgd"').replace('description = "', 'description = "My ')
    assert edited != printed
    for dataset in "mnist", "fashion_mnist", "cifar10", "kmnist":
        judge(printed, dataset)
        judge(edited, dataset)
    with pytest.raises(LenetError, match=r"`loss\.j`|`optimizer\.muon_rounds`"):
        judge(printed.replace("j = 0.1", "j = 2.0").replace("muon_rounds = 3", "muon_rounds = 2"))


def test_a_setting_from_ones_own_parent_passes_only_if_it_worked_there():
    Path("parent.toml").write_text('extends = "blog"\noptimizer = { type = "sgd", momentum = 0.9 }')
    judge('extends = "parent.toml"\noptimizer.type = "adam"')
    Path("parent.toml").write_text('extends = "blog"\noptimizer.momentum = 0.9')
    judge('extends = "parent.toml"\noptimizer.type = "sgd"')
    with pytest.raises(LenetError, match="momentum"):
        judge('extends = "parent.toml"\nsteps = 5')


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"predict --show {PICTURES}", "Give --plot"),
        (f"predict --checkpoint=pretrained --dataset=kmnist {PICTURES}", "record says mnist"),
        ("export --checkpoint=pretrained --dataset=cifar10", "record says mnist"),
        ("summary --checkpoint=pretrained --dataset=cifar10", "record says mnist"),
        ("summary --checkpoint=pretrained --pixels=0..255", "only for checkpoints without one"),
        ("summary --recipe=blog --copy=2", "Give --checkpoint"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(refusal, line, message):
    assert message in refusal(*line.split())
