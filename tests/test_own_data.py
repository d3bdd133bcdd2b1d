"""Data that is not laid out as MNIST is: sorted by class, of 0 and 1, or on another background."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import few_digits, mnist, write_idx_folder

import tf_lenet
from tf_lenet.augmentation.applying import distort
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.datasets.splitting import split_rows
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.engine.plan import Planner


def own(images, labels, test_images=None, name=None, folder="data"):
    test_images = images if test_images is None else test_images
    return load_dataset(name, write_idx_folder(Path(folder), [images, labels, test_images, labels]))


def test_a_file_sorted_by_class_trains_on_every_class():
    images, labels, *test = few_digits(3000, 500)
    order = labels.argsort()
    write_idx_folder(Path("data"), [images[order], labels[order], *test])
    model = tf_lenet.train(data_dir="data", steps=150, report=None)
    assert min(row["accuracy"] for row in model.evaluate()["per_class"]) > 0.6
    assert model.record.validation_accuracy == pytest.approx(model.record.test_accuracy, abs=0.06)


def test_a_stratified_sample_has_each_class_in_its_share_and_leaves_it_a_row():
    random = np.random.default_rng(0)
    for _ in range(200):
        sizes = random.choice([1, 2, 3, 50, 400], random.integers(2, 12))
        labels = np.repeat(np.arange(len(sizes)), sizes)
        count = random.integers((len(labels) + 1) // 2)
        training, validation = split_rows(labels, count, stratified=True)
        assert sorted([*training, *validation]) == list(range(len(labels)))
        assert len(validation) == min(count, len(labels) - len(sizes))
        assert set(labels[training]) == set(labels)
        held = np.bincount(labels[validation], minlength=len(sizes))
        assert np.abs(held - sizes * len(validation) / len(labels)).max() < 1 + len(sizes) / 2


def test_the_sample_is_spread_over_each_class_and_never_changes():
    _, validation = split_rows(np.repeat([0, 1], 1000), 200, stratified=True)
    assert np.bincount(validation // 500, minlength=4).min() > 35
    # Stored runs depend on these very rows.
    assert split_rows(np.arange(20) % 2, 4, stratified=True).validation.tolist() == [2, 3, 11, 18]


def test_a_published_set_keeps_its_first_rows_unless_they_lack_classes():
    assert mnist().split(5000).validation.tolist() == list(range(5000))
    images, labels, *_ = few_digits(2000)
    assert own(images, labels, name="kmnist").split(100).validation.tolist() == list(range(100))
    assert own(images, labels).split(100).validation.max() > 1000
    labels = np.sort(labels)
    assert len(set(labels[own(images, labels, name="kmnist").split(100).validation])) == 10


def test_pixels_of_0_and_1_train_as_black_and_white(cli, tiny):
    images, labels, *_ = few_digits()
    records, flags = [], ["--device=cpu", "--json"]
    for white in 1, 255:
        own((images > 127) * white, labels)
        outcome = cli("train", f"--recipe={tiny['recipe']}", "--data_dir=data", *flags)
        assert ("1 is taken as white" in outcome.err) == (white == 1)
        assert outcome.json["data"]["white"] == white
        assert cli("evaluate", *flags).json["loss"] == outcome.json["test_loss"]
        records.append(outcome.json)
    assert records[0]["history"] == records[1]["history"]
    assert records[0]["test_loss"] == records[1]["test_loss"]


def test_pixels_of_0_to_16_are_stretched_and_the_model_refuses_them_unstretched(tiny):
    images, labels, *_ = few_digits()
    levels = np.rint(images / 255 * 16).astype(np.uint8)
    assert np.abs(own(levels, labels).train_images - images.astype(int)).max() <= 8
    model = tf_lenet.train(tiny["recipe"], data_dir="data", report=None)
    with pytest.raises(tf_lenet.LenetError, match="Give images / 16"):
        model.predict(levels)
    assert model.evaluate(levels / 16, labels)["loss"] == pytest.approx(
        model.record.test_loss, rel=0.01
    )


def test_a_test_set_unlike_the_training_set_is_blamed_and_not_the_settings(cli):
    images, labels, *_ = few_digits()
    write_idx_folder(Path("data"), [images, labels, images, (labels + 1) % 10])
    note = cli("train", "--data_dir=data", "--steps=60").err
    assert "the test set differs from the training set" in note
    assert "learning rate" not in note


def test_two_scales_in_one_data_set_are_refused():
    images, labels, *_ = few_digits()
    with pytest.raises(tf_lenet.LenetError, match="1 among the training images, but 255"):
        own(images > 127, labels, test_images=images)
    with pytest.raises(tf_lenet.LenetError, match="255 among the training images, but 15"):
        own(images, labels, test_images=images // 16)


def first_batch(data):
    limits = {"rotation": 0.5, "shift": 5, "ink": True, "erase": 9}
    recipe = change_recipe(load_recipe("blog"), {"augment.symbols": limits})
    planner = Planner(recipe, recipe.architecture(data.info.image_shape, 10), data, seed=1)
    step = {name: tf.constant(array[0]) for name, array in planner.plan(0, 1).items()}
    originals = data.train_images[step["rows"].numpy()] / np.float32(255)
    return originals, distort(tf.constant(originals), step).numpy()


def test_dark_ink_on_white_is_distorted_as_its_negative_is():
    images, labels, *_ = few_digits()
    originals, on_black = first_batch(own(images, labels))
    assert np.abs(on_black - originals).mean() > 0.05
    np.testing.assert_allclose(first_batch(own(255 - images, labels))[1], 1 - on_black, atol=1e-5)


@pytest.mark.parametrize("colours", [[[128]], [[250, 240, 40]], [[0], [255], [90]]])
def test_distortions_uncover_each_images_own_background(colours):
    labels = np.arange(120) % 10
    images = np.zeros((120, 28, 28, 1), np.uint8) + np.resize(colours, (120, 1, 1, len(colours[0])))
    originals, distorted = first_batch(own(images, labels))
    np.testing.assert_allclose(distorted, originals, atol=1e-6)
