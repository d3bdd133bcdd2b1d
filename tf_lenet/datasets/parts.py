"""Reads one part of people's own data, and accounts for the pictures that cannot be read."""

import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.datasets.dataset import Unread
from tf_lenet.datasets.decoding import prepare_all
from tf_lenet.datasets.examples import (
    Examples,
    Part,
    check_size,
    digest_of,
)
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.errors import LenetError

MAX_NAMED = 100


def read_part(part: Part, info: DataInfo, classes: Array) -> tuple[Part, list[Unread], str]:
    """What could be read, what could not, and a digest of the source."""
    labels = classes[part.labels]
    if not info.prepared:
        return Part(part.images, labels), [], digest_of(*part)
    check_size(len(labels), info.image_shape, info.folder or "The data")
    images, reasons, digests = prepare_all(part.images, info)
    unread = [
        Unread(
            part.images[place] if part.is_of_files else f"image {place}", int(labels[place]), reason
        )
        for place, reason in sorted(reasons.items())
    ]
    # Of the files and not of the result, so that a later release's preparation does not change it.
    digest = digest_of(
        np.frombuffer(digests, np.uint8) if part.is_of_files else part.images, part.labels
    )
    if reasons:
        images, labels = np.delete(images, list(reasons), axis=0), np.delete(labels, list(reasons))
    return Part(images, labels), unread, digest


def about_unread(unread: list[Unread], fate: str) -> list[str]:
    if not unread:
        return []
    named = [f"  {each.file}: {each.reason}" for each in unread[:MAX_NAMED]]
    more = [f"  and {len(unread) - MAX_NAMED:,} more"] if len(unread) > MAX_NAMED else []
    return [f"Pictures that cannot be read, and {fate}: {len(unread):,}", *named, *more]


def check_any_read(part: Part, unread: list[Unread], examples: Examples) -> None:
    if not len(part.labels):
        raise LenetError(
            f"None of {len(unread):,} pictures in {where(examples)} can be read. {unread[0].file}:"
            f" {unread[0].reason}"
        )


def bare_info(examples: Examples) -> DataInfo:
    return DataInfo(
        name=examples.name,
        image_shape=(),
        class_names=examples.class_names,
        folder=examples.path,
        white=examples.white,
    )


def where(examples: Examples) -> str:
    return examples.path or "The data"
