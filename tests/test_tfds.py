import concurrent.futures
import gzip
import hashlib
import http.server
import io
import shutil
import socket
import sys
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets
from helpers import few_digits, idx_bytes, run_process
from tensorflow_datasets.core.download.checksums import UrlInfo

from tf_lenet.datasets import catalogue, tfds
from tf_lenet.datasets.published import SHIPPED_MNIST
from tf_lenet.disk import download
from tf_lenet.errors import LenetError

MANUAL = Path("tfds", "downloads", "manual")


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


@pytest.fixture(autouse=True)
def in_a_hurry(monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(download, "PATIENCE_SECONDS", 0.6)
    monkeypatch.setattr(download, "PAUSE_SECONDS", 0.02)


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves the server's `files`, and spoils one answer for each of its `mishaps`."""

    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        server.requests.append((self.path, start))
        mishap = server.mishaps.pop(0) if server.mishaps else None
        if mishap == "busy" or self.path not in server.files:
            self.send_error(503 if mishap else 404)
            return
        start *= server.takes_ranges
        body = server.files[self.path][start:]
        self.send_response(206 if start else 200)
        if mishap == "cut chunk":
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.write(b"%x\r\n%s" % (len(body), body[:1000]))
            return
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:1000] if mishap else body)
        if mishap == "stall":
            self.rfile.read()  # This returns once the client hangs up.

    def log_message(self, *_):
        pass


@pytest.fixture
def server(no_network, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.mishaps, server.requests, server.takes_ranges = {}, [], [], True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def make_official(monkeypatch, name, files):
    """Has a real TFDS set expect these contents at these URLs."""
    infos = {url: UrlInfo(len(data), sha256(data), Path(url).name) for url, data in files.items()}
    monkeypatch.setattr(tensorflow_datasets.builder_cls(name), "url_infos", infos)


def same(ours, theirs):
    return all(np.array_equal(*pair) for pair in zip(ours, theirs, strict=True))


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
        "import sys; from tf_lenet.datasets import tfds;"
        " print(tfds.canonical_name('EMNIST/Letters'), 'tensorflow' in sys.modules)"
    )
    assert run_process([sys.executable, "-c", script]).stdout == "emnist/letters False\n"


def test_tfds_describes_its_sets_offline(refusal):
    ours = catalogue.describe("fashion_mnist")
    assert tfds.describe("fashion_mnist") == (ours.image_shape, ours.class_names)
    assert catalogue.describe("cifar10").image_shape == (32, 32, 3)
    assert "no data set fashion" in refusal("train", "--dataset=fashion")
    assert "no data set emnist/words" in refusal("train", "--dataset=emnist/words")
    assert "not a set of labelled" in refusal("train", "--dataset=cats_vs_dogs")


def test_the_real_tfds_path_gives_mnist_in_file_order():
    shutil.copytree(SHIPPED_MNIST, MANUAL)
    assert same(tfds.load("mnist"), few_digits(60000, 10000))

    # Once prepared, it is read by a new process with no archives, and TFDS imports less of itself.
    shutil.rmtree(MANUAL.parent)
    script = "from tf_lenet.datasets import tfds; print(tfds.load('MNIST').train_labels[:5])"
    assert run_process([sys.executable, "-c", script]).stdout == "[5 0 4 1 9]\n"


def test_without_a_network_it_says_how_to_use_data_dir(refusal):
    # MNIST's archives have Fashion-MNIST's names, and must not be taken for them.
    shutil.copytree(SHIPPED_MNIST, MANUAL)
    began = time.monotonic()
    message = refusal("train", "--dataset=fashion_mnist")
    assert "Cannot download fashion_mnist" in message
    assert "--data_dir" in message
    assert time.monotonic() - began < 10


def test_letters_come_whole_even_where_tfds_has_prepared_fewer(monkeypatch):
    emnist = tensorflow_datasets.builder_cls("emnist")
    letters, archive = few_digits(50, 20), io.BytesIO()
    names = [f"{s}-{p}" for s in ("train", "test") for p in ("images-idx3", "labels-idx1")]
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, array in zip(names, letters, strict=True):
            data = gzip.compress(idx_bytes(array.squeeze()))
            zipped.writestr(f"gzip/emnist-letters-{name}-ubyte.gz", data)
    (MANUAL / "emnist").mkdir(parents=True)
    (MANUAL / "emnist" / "gzip.zip").write_bytes(archive.getvalue())
    make_official(monkeypatch, "emnist", {emnist.URL: archive.getvalue()})
    # TFDS's counts are too low for this small archive, as they are for the real one.
    monkeypatch.setattr(emnist.builder_configs["letters"], "train_examples", 30)
    monkeypatch.setattr(emnist.builder_configs["letters"], "test_examples", 10)
    assert same(tfds.load("emnist/letters"), letters)

    config = tensorflow_datasets.download.DownloadConfig(
        manual_dir=MANUAL / "emnist", try_download_gcs=False
    )
    short = emnist(config="letters")
    short.download_and_prepare(download_config=config)
    assert short.info.splits["train"].num_examples == 30
    assert same(tfds.load("EMNIST/letters"), letters)


@pytest.fixture
def cmaterdb(server, monkeypatch):
    """The real set, whose configs all name their files alike, with made-up images on our server."""
    module = "tensorflow_datasets.image_classification.cmaterdb"
    random, scripts = np.random.default_rng(0), {"bangla": [], "telugu": []}
    for split in "training", "testing":
        url = f"{server.url}/{{type}}/{split}-images.npz"
        monkeypatch.setattr(f"{module}._CMATERDB_{split.upper()}_URL", url)
        for script, arrays in scripts.items():
            images, labels = random.integers(0, 256, (9, 32, 32, 3), np.uint8), np.arange(9)
            np.savez(file := io.BytesIO(), images=images, labels=labels)
            server.files[f"/{script}/{split}-images.npz"] = file.getvalue()
            arrays += [images, labels]
    make_official(
        monkeypatch, "cmaterdb", {server.url + path: data for path, data in server.files.items()}
    )
    return scripts


def test_each_config_downloads_and_keeps_its_own_files(server, cmaterdb):
    assert same(tfds.load("cmaterdb/telugu"), cmaterdb["telugu"])
    assert [Path(path).parent.name for path, _ in server.requests] == ["telugu"] * 2
    assert same(tfds.load("cmaterdb/bangla"), cmaterdb["bangla"])

    shutil.rmtree("tfds/cmaterdb")
    server.files.clear()
    assert same(tfds.load("cmaterdb/telugu"), cmaterdb["telugu"])


def test_only_the_chosen_config_counts_against_the_limit(server, cmaterdb, monkeypatch):
    needed = sum(len(data) for path, data in server.files.items() if "telugu" in path)
    monkeypatch.setattr(tfds, "MAX_DOWNLOAD_BYTES", needed - 1)
    with pytest.raises(LenetError, match="within the limit"):
        tfds.load("cmaterdb/telugu")
    assert not server.requests
    monkeypatch.setattr(tfds, "MAX_DOWNLOAD_BYTES", needed)
    assert same(tfds.load("cmaterdb/telugu"), cmaterdb["telugu"])


def test_one_config_s_archives_are_enough_offline(server, cmaterdb):
    (MANUAL / "cmaterdb").mkdir(parents=True)
    for name in "training-images.npz", "testing-images.npz":
        (MANUAL / "cmaterdb" / name).write_bytes(server.files[f"/telugu/{name}"])
    assert same(tfds.load("cmaterdb/telugu"), cmaterdb["telugu"])
    assert not server.requests


def test_a_file_with_no_known_checksum_is_not_left_to_tfds(server, cmaterdb):
    with pytest.raises(LenetError, match="no public archives"):
        tfds.load("cmaterdb/devanagari")
    assert not server.requests


CONTENTS = np.random.default_rng(0).bytes(10_000)
FILE, PART = Path("file"), Path("file.part")


def fetch(server, served=CONTENTS):
    """Downloads CONTENTS to FILE, and returns the byte from which each request asked."""
    server.files["/file"] = served
    download.download(f"{server.url}/file", FILE, len(CONTENTS), sha256(CONTENTS))
    assert FILE.read_bytes() == CONTENTS
    assert not PART.exists()
    return [start for _, start in server.requests]


@pytest.mark.parametrize("takes_ranges", [True, False])
@pytest.mark.parametrize("mishap", ["stall", "drop", "cut chunk"])
def test_a_download_goes_on_from_where_it_broke(server, mishap, takes_ranges):
    server.mishaps, server.takes_ranges = [mishap, "busy"], takes_ranges
    assert fetch(server) == [0, 1000, 1000]


def test_patience_lasts_as_long_as_bytes_come(server):
    server.mishaps = ["stall"] * 4
    assert fetch(server) == [0, 1000, 2000, 3000, 4000]


def test_a_later_run_continues_what_an_earlier_one_gave_up(server):
    server.mishaps, server.takes_ranges = ["drop"] * 1000, False
    with pytest.raises(download.DownloadError, match="ended early"):
        fetch(server)
    assert not FILE.exists()
    server.mishaps, server.takes_ranges, server.requests = [], True, []
    assert fetch(server) == [1000]


@pytest.mark.parametrize("length", [500, len(CONTENTS), 2 * len(CONTENTS)])
def test_a_damaged_part_file_is_replaced(server, length):
    PART.write_bytes(bytes(length))
    assert fetch(server)[-1] == 0


@pytest.mark.parametrize(
    ("served", "message"),
    [(CONTENTS[::-1], "wrong checksum"), (b"<html>Log in", "offers 12 bytes")],
    ids=["other bytes", "other size"],
)
def test_a_wrong_file_is_not_kept(server, served, message):
    with pytest.raises(download.DownloadError, match=message):
        fetch(server, served)
    assert (FILE.exists(), PART.exists(), len(server.requests)) == (False, False, 1)


def test_a_missing_file_is_not_asked_for_again(server):
    with pytest.raises(download.DownloadError, match="404"):
        download.download(f"{server.url}/gone", FILE, 1, "")
    assert len(server.requests) == 1


def test_two_downloads_of_one_file_take_turns(server):
    server.mishaps = ["stall"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(fetch, [server] * 2)) == [[0, 1000]] * 2
