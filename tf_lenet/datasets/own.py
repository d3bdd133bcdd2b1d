"""Makes a `Dataset` of people's own pictures, tables or arrays, to train on."""

import hashlib
import os

import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Array
from tf_lenet.datasets.classes import listed
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes, decide_kind, with_images_described
from tf_lenet.datasets.examples import (
    ALL,
    TEST,
    TRAIN,
    VALIDATION,
    Examples,
    Part,
    check_size,
)
from tf_lenet.datasets.parts import about_unread, bare_info, check_any_read, read_part, where
from tf_lenet.datasets.splitting import stratified_sample
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.errors import LenetError


def for_training(examples: Examples, wishes: Wishes) -> Dataset:
    """Decides all that there is to decide, and says so in the notes."""
    main = _training_part(examples)
    names = examples.class_names
    if len(present := np.unique(main.labels)) < 2 and not wishes.model:
        raise LenetError(
            f"{where(examples)} has only the class {names[present[0]]}. Training needs two."
        )
    kind, why = decide_kind(main, names, wishes)
    info = replace(bare_info(examples), kind=kind)
    info, how = with_images_described(info, main, wishes)
    notes = [
        f"{where(examples)} has {len(present)} classes: {listed([names[i] for i in present])}.",
        why,
    ]
    return _assembled(examples, info, np.arange(len(names)), [*notes, *([how] if how else [])])


def as_before(examples: Examples, info: DataInfo) -> Dataset:
    """The data of a run, read as it was then. The caller compares the fingerprints."""
    return _assembled(examples, info, np.array(info.class_map or range(info.classes)), [])


def _assembled(examples: Examples, info: DataInfo, classes: Array, notes: list[str]) -> Dataset:
    parts = {TRAIN: _training_part(examples)}
    parts |= {name: examples.parts[name] for name in (VALIDATION, TEST) if name in examples.parts}
    check_size(sum(len(part.labels) for part in parts.values()), info.image_shape, where(examples))
    if TEST not in parts:
        parts[TRAIN], parts[TEST] = _held_out(parts[TRAIN], examples)
        count = len(parts[TEST].labels)
        notes.append(
            f"It has no test part, so {count:,} examples are held out for one: of each class in its"
            " share, and the same in every run."
        )
    for name in sorted(parts.keys() - {TRAIN}):
        if unseen := set(parts[name].labels.tolist()) - set(parts[TRAIN].labels.tolist()):
            names = listed([examples.class_names[label] for label in sorted(unseen)])
            notes.append(f"The {name} part has classes that the training part lacks: {names}.")

    read, unread, digests = {}, {}, []
    for name, part in parts.items():
        read[name], unread[name], digest = read_part(part, info, classes)
        digests.append(digest)
        check_any_read(read[name], unread[name], examples)
    notes += about_unread([*unread[TRAIN], *unread.get(VALIDATION, [])], "are left out")
    notes += about_unread(unread[TEST], "count as wrong in the test")
    train, given = read[TRAIN], read.get(VALIDATION)
    if given:
        train = Part(*map(np.concatenate, zip(given, train, strict=True)))
    return Dataset(
        replace(info, fingerprint=tuple(digests), held_out="given" if given else "a_tenth"),
        *train,
        *read[TEST],
        given_validation=len(given.labels) if given else 0,
        unread_tests=tuple(unread[TEST]),
        notes=(*notes, *examples.notes),
    )


def _held_out(part: Part, examples: Examples) -> tuple[Part, Part]:
    """A tenth, and at least an example for each class. It does not depend on which can be read."""
    count = max(len(part.labels) // 10, len(np.unique(part.labels)))
    is_test = np.zeros(len(part.labels), bool)
    # An example's lot is its own, so that most keep their side when others are added or removed.
    keys = (
        os.fsencode(each.rpartition(os.sep)[2]) if part.is_of_files else each
        for each in part.images
    )
    lots = np.frombuffer(b"".join(hashlib.sha256(key).digest()[:8] for key in keys), "<u8")
    is_test[stratified_sample(part.labels, count, spare=1, lots=lots)] = True
    if not is_test.any():
        raise LenetError(
            f"{where(examples)} has one example of each class, which leaves none to test on."
        )
    return part.taking(~is_test), part.taking(is_test)


def _training_part(examples: Examples) -> Part:
    for part in TRAIN, ALL:
        if part in examples.parts:
            return examples.parts[part]
    raise LenetError(
        f"{where(examples)} has no part to train on, only {' and '.join(examples.parts)}."
    )
