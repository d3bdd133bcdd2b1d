"""Small image classification sets from TensorFlow Datasets."""

import logging
import math
import re
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.datasets.idx import Splits, read_splits
from tf_lenet.descriptions.layers import Shape
from tf_lenet.devices.placing import placed_on
from tf_lenet.disk.download import DownloadError, download, has_checksum
from tf_lenet.errors import LenetError
from tf_lenet.lazy import tensorflow as tf
from tf_lenet.lazy import tensorflow_datasets as tfds
from tf_lenet.lazy import tfds_hashing
from tf_lenet.options import option
from tf_lenet.silence import silenced

MAX_IMAGE_VALUES = 96 * 96 * 3
MAX_DOWNLOAD_BYTES = 3_000_000_000

log = logging.getLogger(__name__)


def canonical_name(name: str) -> str:
    """The one spelling of a name, such as fashion_mnist for FashionMNIST or Fashion-MNIST.

    This needs neither the network nor TensorFlow.
    """
    asked_set, _, asked_config = name.partition("/")
    asked_config = asked_config.partition(":")[0]  # TFDS ignores a version after the config.
    # TFDS is only ever given names from its own list, since it looks for others on the network.
    base = _spelled_like(asked_set, tfds.list_builders(with_community_datasets=False), name)
    if base == "emnist" and not asked_config:
        return base  # Its parts are different tasks, so the caller may want to ask which is meant.
    try:
        builder_class = tfds.builder_cls(base)
    except ImportError as error:
        raise LenetError(f"TensorFlow Datasets cannot open {name} ({error}).") from None
    configs = [config.name for config in builder_class.BUILDER_CONFIGS]
    if asked_config:
        return f"{base}/{_spelled_like(asked_config, configs, name)}"
    return f"{base}/{builder_class.DEFAULT_BUILDER_CONFIG_NAME or configs[0]}" if configs else base


def describe(name: str) -> tuple[Shape, tuple[str, ...]]:
    """The image shape and the class names. This needs neither a download nor TensorFlow."""
    info = _builder(name).info
    image, label = (info.features[key] for key in info.supervised_keys)
    return tuple(image.shape), tuple(label.names)


def load(name: str) -> Splits:
    """All rows, in the order of the original files and with the values that they have there."""
    builder = _builder(name)
    if canonical_name(name) == "emnist/letters":
        (archive,) = _fetch_archives(builder).values()
        return _read_letters(archive)
    prepared = builder.is_prepared()
    archives = {} if prepared else _fetch_archives(builder)
    if not prepared:
        log.info("Preparing %s in %s, once.", name, builder.data_dir)
        _prepare(builder, archives)
    if not {"train", "test"} <= set(builder.info.splits):
        raise LenetError(f"{name} lacks a train or a test split.")
    with placed_on("cpu"):
        return Splits(*_read(builder, "train"), *_read(builder, "test"))


def _spelled_like(asked: str, choices: list[str], whole_name: str) -> str:
    """The choice that differs from `asked` at most in its letter case and its separators."""

    def bare(word: str) -> str:
        return re.sub(r"[-_\s]", "", word.lower())

    alike = [choice for choice in choices if bare(choice) == bare(asked)]
    if not alike:
        raise LenetError(
            f"TensorFlow Datasets has no data set {whole_name}. Try mnist, fashion_mnist, kmnist,"
            " emnist/letters or cifar10. Nor is there a file or folder of that name."
        )
    return asked if asked in alike else alike[0]


def _builder(name: str) -> Any:
    base, _, config = canonical_name(name).partition("/")
    builder = tfds.builder_cls(base)(**({"config": config} if config else {}))
    features = [builder.info.features[key] for key in builder.info.supervised_keys or ()]
    if not (
        [type(feature) for feature in features] == [tfds.features.Image, tfds.features.ClassLabel]
        and features[0].np_dtype == np.uint8
        and None not in features[0].shape
        and math.prod(features[0].shape) <= MAX_IMAGE_VALUES
    ):
        raise LenetError(f"{name} is not a set of labelled 8-bit images of one size, up to 96x96.")
    return builder


def _needed_urls(builder: Any) -> list[str]:
    """The URLs of the chosen config alone. `builder.url_infos` has those of every config.

    Only the builder's code knows them, so we start it and interrupt it when it asks for its files.
    """

    class Asked(Exception):
        pass

    class Listener:
        def download(self, urls: Any) -> None:
            raise Asked(urls)

        download_and_extract = download

    try:
        builder._split_generators(Listener())
    except Asked as asked:
        (urls,) = asked.args  # TFDS takes one URL, a list of them or a dictionary of them.
        if isinstance(urls, str):
            return [urls]
        return list(urls.values() if isinstance(urls, dict) else urls)
    return []


def _fetch_archives(builder: Any) -> dict[str, Path]:
    """Finds or downloads the official archives, and returns the file for each URL."""
    known = builder.url_infos
    urls = _needed_urls(builder) if known else []
    if not (
        urls
        and all(url in known for url in urls)
        and sum(known[url].size for url in urls) <= MAX_DOWNLOAD_BYTES
    ):
        raise LenetError(
            f"{builder.name} has no public archives within the limit of {MAX_DOWNLOAD_BYTES:,}"
            " bytes. Prepare it with `tfds build`, or give its IDX files"
            f" with {option('data_dir')}."
        )
    return {url: _fetch_archive(builder, url) for url in urls}


def _fetch_archive(builder: Any, url: str) -> Path:
    info = builder.url_infos[url]
    manual = Path(builder.data_dir_root, "downloads", "manual")
    own = manual / builder.name  # MNIST and its look-alikes share file names.
    # So do the configs of some sets, such as cmaterdb. There the checksum tells the files apart.
    namesakes = {i.checksum for i in builder.url_infos.values() if i.filename == info.filename}
    target = own / (f"{info.checksum[:8]}-{info.filename}" if len(namesakes) > 1 else info.filename)
    for path in target, own / info.filename, manual / info.filename:
        if has_checksum(path, info.checksum):
            return path
    log.info("Downloading %s (%s).", url, info.size)
    try:
        download(url, target, int(info.size), info.checksum)
    except DownloadError as error:
        raise LenetError(
            f"Cannot download {builder.name} ({error}). Give a folder with its four IDX"
            f" files as {option('data_dir', 'FOLDER')}, or put its official"
            f" archives in {own}."
        ) from None
    return target


def _prepare(builder: Any, archives: dict[str, Path]) -> None:
    """Has TFDS convert the archives. Its own downloader never times out, so it gets no turn."""

    class FromArchives(tfds.download.DownloadManager):
        def download(self, urls: Any) -> Any:
            return tf.nest.map_structure(lambda url: archives[url], urls)

        def download_and_extract(self, urls: Any) -> Any:
            return self.extract(self.download(urls))

    # TFDS reuses whatever it has unpacked under the same file name, so each set gets a new folder.
    with tempfile.TemporaryDirectory() as scratch, silenced():
        builder._make_download_manager = lambda **_: FromArchives(download_dir=scratch)
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=config)


def _read_letters(archive: Path) -> Splits:
    """Reads EMNIST's letters straight from the archive, because TFDS miscounts them.

    It would keep only the first 88,800 of 124,800 training rows and 14,800 of 20,800 test rows.
    """
    members = [
        f"gzip/emnist-letters-{split}-{part}-ubyte.gz"
        for split in ("train", "test")
        for part in ("images-idx3", "labels-idx1")
    ]
    with zipfile.ZipFile(archive) as zipped, tempfile.TemporaryDirectory() as scratch:
        return read_splits([Path(zipped.extract(member, scratch)) for member in members])


def _read(builder: Any, split: str) -> tuple[Array, Array]:
    in_sequence = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    whole = builder.as_dataset(split, batch_size=-1, as_supervised=True, read_config=in_sequence)
    images, labels = tfds.as_numpy(whole)
    # TFDS stores examples by a hash of their row in the original file. Put them back in order.
    hasher = tfds_hashing.Hasher(split)
    order = np.argsort(sorted(range(len(labels)), key=hasher.hash_key))
    return images[order], labels[order]
