import socket
import sys

import pytest
from helpers import run_process

from tf_lenet.errors import LenetError
from tf_lenet.files import datasets, tfds


@pytest.fixture(autouse=True)
def no_network(monkeypatch, tmp_path):
    """Every download goes to a proxy on this machine, which accepts and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "http_proxy", "https_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
        monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(tmp_path / "tfds"))
        yield


SPELLINGS = {
    "mnist": ["MNIST", "Mnist", "mnist/"],
    "fashion_mnist": ["FashionMNIST", "Fashion-MNIST", "fashionmnist"],
    "kmnist": ["KMNIST", "K-MNIST"],
    "cifar10": ["CIFAR10", "Cifar10", "CIFAR-10"],
    "emnist": ["EMNIST", "Emnist/"],
    "emnist/letters": ["EMNIST/letters", "emnist/Letters", "emnist/letters:3.1.0"],
    "emnist/byclass": ["EMNIST/By_Class"],
    "cmaterdb/bangla": ["cmaterdb"],
    "mnist_corrupted/shot_noise": ["MNISTCorrupted/Shot-Noise"],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_means_the_same_set(name):
    for spelling in name, *SPELLINGS[name]:
        assert tfds.canonical_name(spelling) == name
        assert tfds.describe(spelling) == tfds.describe(name)


@pytest.mark.parametrize("name", ["", "fashion", "emnist/words", "mnist/digits", "someone:mnist"])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(LenetError, match=f"has no data set {name}. Try mnist"):
        tfds.canonical_name(name)


def test_a_name_is_spelled_without_tensorflow():
    script = (
        "import sys; from tf_lenet.files import tfds;"
        " print(tfds.canonical_name('EMNIST/Letters'), 'tensorflow' in sys.modules)"
    )
    assert run_process([sys.executable, "-c", script]).stdout == "emnist/letters False\n"


def test_tfds_describes_its_sets_offline(refusal):
    assert tfds.describe("fashion_mnist") == datasets.describe("fashion_mnist")
    assert datasets.describe("cifar10")[0] == (32, 32, 3)
    assert "no data set fashion" in refusal("train", "--dataset=fashion")
    assert "no data set emnist/words" in refusal("train", "--dataset=emnist/words")
    assert "not a set of labelled" in refusal("train", "--dataset=cats_vs_dogs")
