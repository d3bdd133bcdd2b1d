import gzip
import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, few_digits, idx_bytes, mnist, write_idx_folder

import tf_lenet
from tf_lenet.checkpoints.record import parse_record
from tf_lenet.datasets import catalogue, published, sources
from tf_lenet.datasets.idx import Splits, read_idx
from tf_lenet.datasets.published import SHIPPED_MNIST
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.errors import LenetError

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def test_the_shipped_mnist():
    data = mnist()
    assert (data.train_images.shape, data.test_images.shape) == (
        (60000, 28, 28, 1),
        (10000, 28, 28, 1),
    )
    assert data.train_labels[:5].tolist() == [5, 0, 4, 1, 9]
    assert data.info.fingerprint == catalogue.FINGERPRINTS["mnist"]
    assert (data.info.kind, data.info.background) == ("digits", 0)


def test_a_shipped_archive_is_checksummed(tmp_path, monkeypatch):
    copy = shutil.copytree(SHIPPED_MNIST, tmp_path / "copy")
    (copy / f"{LABELS}.gz").write_bytes(gzip.compress(idx_bytes(np.zeros(60000))))
    monkeypatch.setattr(published, "SHIPPED_MNIST", copy)
    with pytest.raises(LenetError, match="fails its checksum"):
        load_dataset("mnist")


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("separator", "-.")
def test_idx_files_however_spelled(tmp_path, separator, zipped):
    data = load_dataset(None, write_idx_folder(tmp_path / "a[1]", few_digits(), separator, zipped))
    read = data.train_images, data.train_labels, data.test_images, data.test_labels
    assert all(np.array_equal(*pair) for pair in zip(read, few_digits(), strict=True))


def test_a_folder_is_named_by_its_contents(tmp_path):
    assert load_dataset(None, SHIPPED_MNIST).info.name == "mnist"
    for name in "fashion_mnist", "kmnist", "emnist/letters":
        with pytest.raises(LenetError, match=f"holds mnist, not {name}"):
            load_dataset(name, SHIPPED_MNIST)
    other = write_idx_folder(tmp_path / "mnist", few_digits())
    assert load_dataset(None, other).info.name == "idx:mnist"
    with pytest.raises(LenetError, match="holds other data, not mnist"):
        load_dataset("mnist", other)


def test_emnist_is_turned_upright_and_its_letters_named(tmp_path):
    images, labels, *_ = few_digits()
    stored = [images.swapaxes(1, 2), labels + 1] * 2
    data = load_dataset(
        None, write_idx_folder(tmp_path, stored, prefix="emnist-letters-", test="test")
    )
    assert (data.info.name, data.info.class_names[data.train_labels[0]]) == ("emnist/letters", "F")
    assert np.array_equal(data.train_images, images)
    assert data.info.classes == 26


def test_only_objects_are_mirrored():
    augment = load_recipe("best").augment
    mirrored = {
        name: augment.for_data(
            DataInfo(name=name, image_shape=(), class_names=(), kind=kind)
        ).mirror
        for name, kind in catalogue.KINDS.items()
    }
    assert (mirrored["fashion_mnist"], mirrored["mnist"], mirrored["emnist/digits"]) == (
        True,
        False,
        False,
    )


def test_sizes_channels_and_classes_come_from_the_data(tmp_path, cli):
    labels = np.arange(90) % 3
    images = np.zeros((90, 20, 24, 3), np.uint8)
    images[np.arange(90), :, :, labels] = 200
    folder = write_idx_folder(tmp_path / "colours", [images, labels] * 2)
    record = cli("train", f"--data_dir={folder}", "--steps=30", "--json").json
    assert (record["dataset"], record["test_accuracy"]) == ("idx:colours", 1)
    assert tf_lenet.load().predict(images[1]).argmax() == 1

    folder.rename("moved")
    assert "--data_dir" in cli("evaluate", status=1).err
    assert "does not hold the data" in cli("evaluate", f"--data_dir={SHIPPED_MNIST}", status=1).err
    assert cli("evaluate", "--data_dir=moved", "--json").json["correct"] == 90


GOOD = idx_bytes(np.zeros((400, 28, 28)))
DAMAGE = {
    "cut short": GOOD[:-1],
    "is cut short": gzip.compress(GOOD)[:-12],
    "too long": GOOD + b"\0",
    "HTML page": b"\n<!DOCTYPE html><title>403 Forbidden</title>",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "empty": b"",
    "claims to hold 3,367,254,359,280": GOOD[:4] + struct.pack(">I", 2**32 - 1) + GOOD[8:],
    "has 399 images": idx_bytes(np.zeros((399, 28, 28))),
    "differ in size": idx_bytes(np.zeros((400, 28, 27))),
    "swapped": idx_bytes(np.zeros(400)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(tmp_path, refusal, message):
    write_idx_folder(tmp_path, few_digits())
    Path(IMAGES).write_bytes(DAMAGE[message])
    error = refusal("train", "--data_dir=.")
    assert message in error
    assert IMAGES in error


def test_a_missing_file_is_named(tmp_path, refusal):
    (write_idx_folder(tmp_path, few_digits()) / LABELS).unlink()
    assert "train-labels" in refusal("train", "--data_dir=.")


def test_any_idx_file_reads_back_and_no_damage_gives_other_data():
    random, path = np.random.default_rng(0), Path("some-ubyte")
    for _ in range(300):
        array = random.integers(0, 256, random.integers(1, 6, random.choice([1, 3, 4])), np.uint8)
        zipped = random.random() < 0.5
        data = gzip.compress(idx_bytes(array)) if zipped else idx_bytes(array)
        path.write_bytes(data)
        assert np.array_equal(read_idx(path, (1, 3, 4)), array)

        path.write_bytes(data[: random.integers(len(data))])
        with pytest.raises(LenetError):
            read_idx(path, (1, 3, 4))

        flipped = bytearray(data)  # A plain file has no checksum, so only its header can tell.
        flipped[random.integers(len(data) if zipped else 4 + 4 * array.ndim)] ^= (
            1 << random.integers(8)
        )
        path.write_bytes(flipped)
        try:
            assert np.array_equal(read_idx(path, (array.ndim,)), array)
        except LenetError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("name", ["MNIST", "Fashion-MNIST", "FashionMNIST", "EMNIST/Letters"])
def test_another_spelling_is_the_same_data_set(name):
    proper = {"m": "mnist", "f": "fashion_mnist", "e": "emnist/letters"}[name[0].lower()]
    assert catalogue.describe(name) == catalogue.describe(proper)
    assert catalogue.describe(name).name == proper


@pytest.mark.parametrize("name", ["emnist/letters", "EMNIST/letters"])
def test_format_1_keeps_the_letters_that_it_had_as_it_had_them(monkeypatch, name):
    random = np.random.default_rng(0)
    whole = [
        random.integers(1, 27, shape, np.uint8)
        for rows in (124_800, 20_800)
        for shape in ((rows, 2, 3, 1), rows)
    ]
    monkeypatch.setattr(published.tfds, "load", lambda _: Splits(*whole))  # The real one is 560 MB.
    then = Splits(
        *(array[:88_800] for array in whole[:2]), *(array[:14_800] for array in whole[2:])
    )
    table = json.loads((FIXTURES / "format_1" / "run.json").read_text()) | {"dataset": name}
    table["data"] |= {"name": name, "fingerprint": published.fingerprint_of(then)}
    data = sources.load_again(parse_record(json.dumps(table).encode(), Path()).data)

    tidied = name == "emnist/letters"  # Other spellings stayed transposed, and numbered from 1.
    images = then.test_images.swapaxes(1, 2) if tidied else then.test_images
    assert np.array_equal(data.test_images, images)
    assert np.array_equal(data.train_labels, then.train_labels - tidied)


def test_no_caller_can_change_the_mnist_that_the_next_one_gets():
    first = load_dataset("mnist")
    first.test_labels[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        first.test_images[:] = 0
    assert load_dataset("mnist").test_labels[:3].tolist() == [7, 2, 1]
