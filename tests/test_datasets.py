import gzip
import shutil
import socket
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, few_digits, idx_bytes, mnist, run_process, write_idx_folder

import tf_lenet
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.errors import LenetError
from tf_lenet.files import datasets, tfds
from tf_lenet.files.datasets import SHIPPED_MNIST, load_dataset
from tf_lenet.files.idx import read_idx

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def test_the_shipped_mnist():
    data = mnist()
    assert (data.train_images.shape, data.test_images.shape) == (
        (60000, 28, 28, 1),
        (10000, 28, 28, 1),
    )
    assert data.train_labels[:5].tolist() == [5, 0, 4, 1, 9]
    assert data.info.fingerprint == datasets.FINGERPRINTS["mnist"]
    assert (data.info.kind, data.info.background) == ("digits", 0)


def test_a_shipped_archive_is_checksummed(tmp_path, monkeypatch):
    copy = shutil.copytree(SHIPPED_MNIST, tmp_path / "copy")
    (copy / f"{LABELS}.gz").write_bytes(gzip.compress(idx_bytes(np.zeros(60000))))
    monkeypatch.setattr(datasets, "SHIPPED_MNIST", copy)
    with pytest.raises(LenetError, match="fails its checksum"):
        load_dataset("mnist")


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("separator", "-.")
def test_idx_files_however_spelled(tmp_path, separator, zipped):
    data = load_dataset(None, write_idx_folder(tmp_path / "a[1]", few_digits(), separator, zipped))
    assert np.array_equal(data.test_images, few_digits()[2])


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
            datasets.DataInfo(name=name, image_shape=(), class_names=(), kind=kind)
        ).mirror
        for name, kind in datasets.KINDS.items()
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
    random, path = np.random.default_rng(0), Path("file")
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
            assert "file" in str(error)


@pytest.fixture
def no_network(monkeypatch, tmp_path):
    """Every download goes to a proxy on this machine, which accepts and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "http_proxy", "https_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
        monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(tmp_path / "tfds"))
        yield


def test_the_real_tfds_path_gives_mnist_in_file_order(tmp_path, no_network):
    shutil.copytree(SHIPPED_MNIST, tmp_path / "tfds" / "downloads" / "manual")
    for ours, shipped in zip(tfds.load("mnist"), few_digits(60000, 10000), strict=True):
        assert np.array_equal(ours, shipped)

    # Once prepared, it is read by a new process with no archives, and TFDS imports less of itself.
    shutil.rmtree(tmp_path / "tfds" / "downloads")
    script = "from tf_lenet.files import tfds; print(tfds.load('mnist').train_labels[:5])"
    assert run_process([sys.executable, "-c", script]).stdout == "[5 0 4 1 9]\n"


def test_without_a_network_it_says_how_to_use_data_dir(tmp_path, no_network):
    # MNIST's archives have Fashion-MNIST's names, and must not be taken for them.
    shutil.copytree(SHIPPED_MNIST, tmp_path / "tfds" / "downloads" / "manual")
    done = run_process([*COMMAND, "train", "--dataset=fashion_mnist"])
    assert done.returncode == 1
    assert "Cannot download fashion_mnist" in done.stderr
    assert "--data_dir" in done.stderr


def test_tfds_describes_its_sets_offline(no_network, refusal):
    assert tfds.describe("fashion_mnist") == datasets.describe("fashion_mnist")
    assert datasets.describe("cifar10")[0] == (32, 32, 3)
    assert "no data set fashion" in refusal("train", "--dataset=fashion")
    assert "no data set emnist/words" in refusal("train", "--dataset=emnist/words")
    assert "not a set of labelled" in refusal("train", "--dataset=cats_vs_dogs")
