"""Small image classification sets from TensorFlow Datasets."""

import hashlib
import logging
import math
import re
import shutil
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.layers import Shape
from tf_lenet.errors import LenetError
from tf_lenet.files.idx import Splits
from tf_lenet.runtime import silenced, start_tensorflow

MAX_IMAGE_VALUES = 96 * 96 * 3
MAX_DOWNLOAD_BYTES = 3_000_000_000
TIMEOUT_SECONDS = 5

log = logging.getLogger(__name__)


def canonical_name(name: str) -> str:
    """The one spelling of a name, such as fashion_mnist for FashionMNIST or Fashion-MNIST.

    This needs neither the network nor TensorFlow.
    """
    import tensorflow_datasets as tfds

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
    import tensorflow_datasets as tfds

    builder = _builder(name)
    prepared = builder.is_prepared()
    archives = [] if prepared else _fetch_archives(builder)
    start_tensorflow()
    if not prepared:
        log.info("Preparing %s in %s, once.", name, builder.data_dir)
        # MNIST and its look-alikes share file names, so each is unpacked in a folder of its own.
        with tempfile.TemporaryDirectory() as scratch, silenced():
            manual = Path(scratch, "manual")
            manual.mkdir()
            for archive in archives:
                shutil.copy(archive, manual)
            config = tfds.download.DownloadConfig(manual_dir=manual, try_download_gcs=False)
            builder.download_and_prepare(download_dir=scratch, download_config=config)
    if not {"train", "test"} <= set(builder.info.splits):
        raise LenetError(f"{name} lacks a train or a test split.")
    return Splits(*_read(builder, "train"), *_read(builder, "test"))


def _spelled_like(asked: str, choices: list[str], whole_name: str) -> str:
    """The choice that differs from `asked` at most in its letter case and its separators."""

    def bare(word: str) -> str:
        return re.sub(r"[-_\s]", "", word.lower())

    alike = [choice for choice in choices if bare(choice) == bare(asked)]
    if not alike:
        raise LenetError(
            f"TensorFlow Datasets has no data set {whole_name}. Try mnist, fashion_mnist, kmnist,"
            " emnist/letters or cifar10; for your own IDX files, give --data_dir alone."
        )
    return asked if asked in alike else alike[0]


def _builder(name: str) -> Any:
    import tensorflow_datasets as tfds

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


def _fetch_archives(builder: Any) -> list[Path]:
    """Finds or downloads the official archives. TFDS's own downloader never times out."""
    if not 0 < sum(info.size for info in builder.url_infos.values()) <= MAX_DOWNLOAD_BYTES:
        raise LenetError(
            f"{builder.name} has no public archives within the limit of {MAX_DOWNLOAD_BYTES:,}"
            " bytes. Prepare it with `tfds build`, or give its IDX files with --data_dir."
        )
    manual = Path(builder.data_dir_root, "downloads", "manual")
    archives = []
    for url, info in builder.url_infos.items():
        own = manual / builder.name / info.filename
        found = [path for path in (own, manual / info.filename) if _matches(path, info.checksum)]
        if not found:
            log.info("Downloading %s (%s).", url, info.size)
            try:
                with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                    own.parent.mkdir(parents=True, exist_ok=True)
                    with own.open("wb") as file:
                        shutil.copyfileobj(response, file)
                if not _matches(own, info.checksum):
                    raise OSError("what came has the wrong checksum")
            except OSError as error:
                raise LenetError(
                    f"Cannot download {builder.name} ({error}). Give a folder with its four IDX"
                    f" files as --data_dir=FOLDER, or put its official archives in {own.parent}."
                ) from None
        archives.append(found[0] if found else own)
    return archives


def _matches(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def _read(builder: Any, split: str) -> tuple[Array, Array]:
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.hashing import Hasher

    in_sequence = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    whole = builder.as_dataset(split, batch_size=-1, as_supervised=True, read_config=in_sequence)
    images, labels = tfds.as_numpy(whole)
    # TFDS stores examples by a hash of their row in the original file. Put them back in order.
    hasher = Hasher(split)
    order = np.argsort(sorted(range(len(labels)), key=hasher.hash_key))
    return images[order], labels[order]
