"""From a Keras file or a live Keras model to our layers, with the original to prove them by."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py

from tf_lenet.errors import LenetError
from tf_lenet.importers.imported import Imported, Original
from tf_lenet.importers.keras_models import files, live, originals
from tf_lenet.importers.keras_models.configs import Chain, KerasLayer
from tf_lenet.importers.keras_models.layout import Feed, find_feed
from tf_lenet.importers.keras_models.translating import Translation


def read_file(path: Path) -> Imported:
    """An .h5 or a .keras file, whatever its name."""
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
    if not zipped and not h5py.is_hdf5(path):
        raise LenetError("it is neither HDF5, as an .h5 file is, nor a zip archive, as a .keras is")
    with _refusing_the_unforeseen():
        chain = files.read_archive(path) if zipped else files.read_h5(path)
        suffix = ".keras" if zipped else ".h5"
        return _imported(chain, functools.partial(originals.of_file, path, suffix))


def read_live(model: Any) -> Imported:
    with _refusing_the_unforeseen():
        return _imported(live.read_model(model), functools.partial(originals.of_live, model))


def _imported(
    chain: Chain, original: Callable[[Chain, Feed, KerasLayer | None], Original]
) -> Imported:
    feed = find_feed(chain)
    # This makes the last of our checks, so it has to come before Keras builds anything.
    ours = Translation(chain, feed)
    return Imported(
        ours.architecture,
        ours.builder.weights,
        original(chain, feed, ours.ending),
        ours.builder.origins,
        takes_whole_numbers=chain.takes_whole_numbers,
        notes=tuple(_notes(chain, feed, ours)),
    )


def _notes(chain: Chain, feed: Feed, ours: Translation) -> Iterator[str]:
    if ours.left_out:
        names = ", ".join(f"{layer.name} ({layer.kind})" for layer in ours.left_out)
        yield f"Layers that act only in training are left out: {names}."
    if feed.channels_first and feed.image_shape[2] > 1:
        yield "The original takes its channels first; this takes them last."
    norms = [layer for layer in chain.layers if layer.kind == "BatchNormalization"]
    if partial := [layer.name for layer in norms if len(layer.variables) < 4]:
        yield (
            f"The scale or shift that is off in {', '.join(partial)} is 1 or 0 here,"
            " and further training would change it."
        )


@contextlib.contextmanager
def _refusing_the_unforeseen() -> Iterator[None]:
    """That may be damage or a version that we have not met, so the message claims neither."""
    try:
        yield
    except LenetError:
        raise
    except (
        ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError
    ) as error:  # fmt: skip
        raise LenetError(f"it is not laid out like any Keras model we know ({error!r})") from error
