"""Reads and prepares many pictures, on all the cores if that pays."""

import hashlib
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

import loky
import numpy as np

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.errors import LenetError
from tf_lenet.pictures.files import Picture, decode_picture, picture_bytes
from tf_lenet.pictures.preparing import as_examples

PIXELS_AT_ONCE = 500_000  # Pictures are prepared together until they have this many.
TRIAL = 8  # Pictures that are timed, to learn what the rest will take.
WORTH_PROCESSES = 0.7  # Seconds of work. Starting them takes about a third of that.
TASK_SECONDS = 0.15


class Decoded(NamedTuple):
    images: Array  # uint8 [N, *image_shape]; zeros where there is a reason.
    reasons: dict[int, str]  # Why a picture could not be read, by its place.
    digests: bytes  # Eight bytes for each file's contents.


def prepare_all(pictures: Array, info: DataInfo) -> Decoded:
    """`pictures` are paths [N], or pixels [N, height, width, channels]."""
    images = np.empty((len(pictures), *info.image_shape), np.uint8)
    reasons, digests, done = dict[int, str](), [], 0
    for piece in _in_pieces(pictures, info):
        images[done : done + len(piece.images)] = piece.images
        reasons |= {done + place: reason for place, reason in piece.reasons.items()}
        digests.append(piece.digests)
        done += len(piece.images)
    return Decoded(images, reasons, b"".join(digests))


def _in_pieces(pictures: Array, info: DataInfo) -> Iterator[Decoded]:
    yield _prepare(pictures[:1], info)  # The first one pays for imports.
    started = time.perf_counter()
    yield _prepare(pictures[1:TRIAL], info)
    each, rest = (time.perf_counter() - started) / TRIAL, pictures[TRIAL:]
    size = max(round(TASK_SECONDS / each), 1)
    pieces = [rest[start : start + size] for start in range(0, len(rest), size)]
    if each * len(rest) < WORTH_PROCESSES or loky.cpu_count() == 1:
        yield from map(_prepare, pieces, itertools.repeat(info))
        return
    # Threads would gain nothing: most of a small picture's time is Pillow's own Python.
    pool = loky.ProcessPoolExecutor(
        loky.cpu_count() - 1, timeout=30, env={"OPENBLAS_NUM_THREADS": "1"}
    )
    try:
        # They work from the end, and this process from the start, until they meet.
        futures = [pool.submit(_prepare, piece, info) for piece in reversed(pieces)]
        for piece in pieces:
            yield _prepare(piece, info) if (future := futures.pop()).cancel() else future.result()
    except loky.BrokenProcessPool:
        raise LenetError(
            "A process died reading the pictures; perhaps it ran out of memory."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _prepare(pictures: Array, info: DataInfo) -> Decoded:
    images = np.zeros((len(pictures), *info.image_shape), np.uint8)
    reasons, digests, waiting, pixels = {}, [], {}, 0
    for place, source in enumerate(pictures):
        data = b""
        try:
            if isinstance(source, str):
                data = picture_bytes(source)
                waiting[place] = decode_picture(data)
            else:
                waiting[place] = Picture(source)
            pixels += waiting[place].pixels.size
        except LenetError as error:
            reasons[place] = str(error)
        digests.append(hashlib.sha256(data).digest()[:8])
        if pixels > PIXELS_AT_ONCE or place == len(pictures) - 1:
            for at, example in zip(waiting, as_examples(list(waiting.values()), info), strict=True):
                if isinstance(example, str):
                    reasons[at] = example
                else:
                    images[at] = example
            waiting, pixels = {}, 0
    return Decoded(images, reasons, b"".join(digests))
