"""MNIST's file format, and folders that hold a data set in it."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.disk.wrong_downloads import describe_wrong_download
from tf_lenet.errors import LenetError
from tf_lenet.options import option

MAX_BYTES = 1_000_000_000  # EMNIST's largest file has 547 MB.
FILE_NAME = re.compile(
    r"(?P<set>[^.]*?)-?(?P<split>train|t10k|test)-(?P<part>images|labels)[-.]idx[13]-ubyte(\.gz)?",
    re.IGNORECASE,
)


class Splits(NamedTuple):
    train_images: Array  # uint8 [N, height, width, channels]
    train_labels: Array  # int64 [N]
    test_images: Array
    test_labels: Array


def read_idx(path: Path, dimensions: tuple[int, ...]) -> Array:
    """Reads unsigned bytes in one of these numbers of dimensions, gzipped or not."""
    with path.open("rb") as raw:
        # By content, since browsers unpack a download and leave its name as it was.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            magic = file.read(4)
            if len(magic) < 4 or magic[:3] != b"\0\0\x08":
                what = describe_wrong_download(magic + file.read(200)) or "not an IDX file of bytes"
                raise LenetError(f"{path} is {what}. Download it again.")
            if magic[3] not in dimensions:
                raise LenetError(
                    f"{path} has {magic[3]} dimensions, not {dimensions[0]}."
                    " Are the images and the labels swapped?"
                )
            shape = struct.unpack(f">{magic[3]}I", file.read(4 * magic[3]))
            size = math.prod(shape)
            if not 0 < size <= MAX_BYTES:
                raise LenetError(
                    f"{path} claims to hold {size:,} bytes; the limit is 1 to {MAX_BYTES:,}."
                )
            data = file.read(size + 1)
        except (EOFError, struct.error):
            raise LenetError(f"{path} is cut short. Download it again.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise LenetError(f"{path} is damaged ({error}). Download it again.") from None
    if len(data) != size:
        problem = "is cut short" if len(data) < size else "is too long"
        raise LenetError(f"{path} {problem}: its header says {size:,} bytes. Download it again.")
    return np.frombuffer(data, np.uint8).reshape(shape)


def files_in(folder: Path) -> list[Path]:
    """Its IDX files, going by their names."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in paths if FILE_NAME.fullmatch(path.name) and path.is_file()]


def find_files(folder: Path, dataset: str | None) -> tuple[str, list[Path]]:
    """The four files in the order of `Splits`, and the data set that their names state, if any."""
    if not folder.is_dir():
        raise LenetError(f"The data folder {folder} does not exist.")
    sets: dict[str, dict[str, Path]] = {}
    for path in reversed(files_in(folder)):  # An unpacked file wins over its archive.
        if match := FILE_NAME.fullmatch(path.name):
            role = f"{match['split']}-{match['part']}".lower().replace("test", "t10k")
            sets.setdefault(match["set"].lower().replace("emnist-", "emnist/"), {})[role] = path
    if len(sets) > 1 and dataset not in sets:
        names = ", ".join(name or "one with no name" for name in sorted(sets))
        raise LenetError(
            f"{folder} holds several data sets ({names}). Choose one with {option('dataset')}."
        )
    stated = dataset if dataset in sets else next(iter(sets), "")
    found = sets.get(stated, {})
    roles = ["train-images", "train-labels", "t10k-images", "t10k-labels"]
    if missing := [role for role in roles if role not in found]:
        raise LenetError(
            f"{folder} lacks the IDX files for {', '.join(missing)}."
            " They are named like train-images-idx3-ubyte, with or without .gz."
        )
    return stated, [found[role] for role in roles]


def read_splits(paths: list[Path]) -> Splits:
    arrays = []
    for images_path, labels_path in paths[:2], paths[2:]:
        images, labels = read_idx(images_path, (3, 4)), read_idx(labels_path, (1,))
        if len(images) != len(labels):
            raise LenetError(
                f"{images_path} has {len(images):,} images, but {labels_path.name} has"
                f" {len(labels):,} labels. Are they from the same data set?"
            )
        arrays += [images.reshape(*images.shape[:3], -1), labels.astype(np.int64)]
    splits = Splits(*arrays)
    if splits.train_images.shape[1:] != splits.test_images.shape[1:]:
        raise LenetError(f"The images in {paths[0]} and {paths[2].name} differ in size.")
    if splits.test_labels.max() > splits.train_labels.max():
        raise LenetError(
            f"{paths[3]} has the label {splits.test_labels.max()}, which {paths[1].name} lacks."
        )
    return splits
