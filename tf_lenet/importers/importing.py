"""From somebody else's model to a proven network, fitted to a data set if one applies."""

import contextlib
import dataclasses
import logging
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from tf_lenet.arrays import Arrays
from tf_lenet.checkpoints.file_names import NAMES_FILE
from tf_lenet.checkpoints.saver import read_meta_graph, read_variables
from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.locating import Location, locate, read_own
from tf_lenet.datasets.scoring import for_unknown_model
from tf_lenet.datasets.sources import load_dataset, load_from
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import MNIST_SHAPE, NO_DATA, DataInfo, no_data, numbered
from tf_lenet.descriptions.layers import Dropout, Shape
from tf_lenet.errors import LenetError, OtherDataError
from tf_lenet.importers import doubts, preprocessing
from tf_lenet.importers.by_shapes import read_by_shapes
from tf_lenet.importers.graphs.files import read_frozen, read_saved_model
from tf_lenet.importers.graphs.reading import read_graph
from tf_lenet.importers.hints import Hints
from tf_lenet.importers.imported import Imported
from tf_lenet.importers.keras_models.reading import read_file, read_live
from tf_lenet.importers.mnist_trial import READS_MNIST, accuracy_on_mnist
from tf_lenet.importers.pixels import Scaling, parse_pixels
from tf_lenet.importers.proof import prove
from tf_lenet.importers.sources import ModelFile, Source
from tf_lenet.options import option
from tf_lenet.v1.engine import V1Engine

PROOF_IMAGES = 32

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    architecture: Architecture
    weights: Arrays
    data: DataInfo
    origins: dict[str, str]
    takes_raw_values: bool
    dataset: Dataset | None  # That of `data`, if it is published and so loaded whole.


def import_model(source: Source, hints: Hints) -> Fitted:
    named = hints.dataset != NO_DATA and (hints.dataset or hints.data_dir)
    place = locate(hints.dataset, hints.data_dir)
    # People's own data is prepared to suit the network, so it has to wait for that.
    data = load_from(place, Wishes()) if (hints.fits_data or named) and place.own is None else None
    name, what = _described(source)

    with _refusing(name):
        imported = _read(source, hints, data.info.image_shape if data else MNIST_SHAPE)
        if not all(np.isfinite(array).all() for array in imported.weights.values()):
            raise LenetError("its weights hold NaN or infinity; its training had diverged")
        imported = _with_keep_prob(imported, hints.keep_prob)
        network, data = imported.architecture, data if hints.fits_data else None
        bare = no_data(network)
        if names := _stored_names(source, network.classes):
            bare, data = replace(bare, class_names=names), data if named else None

        stated = preprocessing.stated_pixels(imported)
        likely = hints.scaling or stated or parse_pixels("0..1")
        if place.own is not None and hints.fits_data:
            data = _own_data(place, imported, likely, bare)
        scaling = likely if data or hints.pixels or (names and hints.fits_data) else None
        info = data.info if data else bare
        architecture = preprocessing.with_preprocessing(network, info, scaling)

        basis = "from the recipe alone, unproven"
        if original := imported.original:
            images = data.test_images[:PROOF_IMAGES] if data else None
            if images is not None:
                images = preprocessing.as_original_input(network, images, scaling)
            difference = prove(imported, original, images, reach=abs(likely.scale))
            basis = f"and agrees to {difference:.1e} with {original.description}"
        doubt = doubts.stale_statistics(imported)
        if data and not (doubt or hints.scaling):
            doubt = doubts.check_pixels(imported, data, likely)

    size = hints.recipe.name if hints.recipe else f"{network.parameters:,} parameters"
    sentences = [
        f"{name} {what}. Its network ({size}) is rebuilt {basis}.",
        preprocessing.assumptions(network, info, scaling),
        f"It states that its pixels are {stated.text}." if stated else None,
        *imported.notes,
        doubt,
    ]
    log.warning("%s", " ".join(filter(None, sentences)))
    published = data if place.own is None else None
    return Fitted(architecture, imported.weights, info, imported.origins, not scaling, published)


def _own_data(place: Location, imported: Imported, scaling: Scaling, bare: DataInfo) -> Dataset:
    """What the model is taken to be of: MNIST if it reads that, and else the user's own data."""
    network, mnist = imported.architecture, load_dataset("mnist")
    with contextlib.suppress(OtherDataError):
        fitted = preprocessing.with_preprocessing(network, mnist.info, scaling)
        if accuracy_on_mnist(V1Engine(fitted, imported.weights, "cpu")) >= READS_MNIST:
            return mnist
    assert place.own is not None
    return for_unknown_model(read_own(place.own), bare)


def _stored_names(source: Source, classes: int) -> tuple[str, ...] | None:
    """The class names that our own exports carry, unless they are mere numbers."""
    if not isinstance(source, VerifiedCheckpoint | ModelFile):
        return None
    path = source.prefix if isinstance(source, VerifiedCheckpoint) else source.path
    is_archive = zipfile.is_zipfile(path)
    places = [zipfile.Path(path)] if is_archive else [path.parent, path.parent / "assets.extra"]
    for place in places:
        with contextlib.suppress(OSError, KeyError, msgspec.DecodeError):
            names = msgspec.json.decode((place / NAMES_FILE).read_bytes(), type=tuple[str, ...])
            return names if len(names) == classes and names != numbered(classes) else None
    return None


def _read(source: Source, hints: Hints, likely: Shape) -> Imported:
    if isinstance(source, VerifiedCheckpoint):
        variables, meta = read_variables(source), read_meta_graph(source)
        if meta is None:
            # A scaling that the user gives replaces the recipe's own.
            own_scaling, any_size = not hints.scaling, not hints.fits_data
            return read_by_shapes(
                variables, hints.recipe, likely, hints.copy, own_scaling, any_size
            )
        imported = read_graph(meta, variables, hints.recipe, hints.copy, likely)
        if not source.borrowed_meta:
            return imported
        borrowed = f"Its graph is that of {source.borrowed_meta.name}."
        return dataclasses.replace(imported, notes=(borrowed, *imported.notes))
    if not isinstance(source, ModelFile):
        return read_live(source)
    if source.kind == "Keras file":
        return read_file(source.path)
    read = read_saved_model if source.kind == "SavedModel" else read_frozen
    return read_graph(*read(source.path), None, hints.copy, likely)


def _described(source: Source) -> tuple[str, str]:
    if isinstance(source, VerifiedCheckpoint):
        return str(source.prefix), "has no run record"
    if isinstance(source, ModelFile):
        return str(source.path), f"is a {source.kind}"
    return "This model", "is Keras's"


def _with_keep_prob(imported: Imported, keep_prob: float | None) -> Imported:
    fed, network = imported.fed_dropouts, imported.architecture
    if keep_prob is None:
        note = (
            f"The rate of its dropout ({', '.join(fed)}) was only ever fed, so it is taken to keep"
            f" 0.5. That matters only in further training; {option('keep_prob')} sets it."
        )
        return dataclasses.replace(imported, notes=(*imported.notes, note)) if fed else imported
    if not fed:
        raise LenetError(
            f"{option('keep_prob')} would have no effect: it has no dropout of unstated rate"
        )
    layers = [
        replace(layer, keep_prob=keep_prob)
        if isinstance(layer, Dropout) and layer.name in fed
        else layer
        for layer in network.layers
    ]
    changed = Architecture.build(layers, network.input_shape, network.classes)
    return dataclasses.replace(imported, architecture=changed)


@contextlib.contextmanager
def _refusing(name: str) -> Iterator[None]:
    """Names the model in each refusal."""
    try:
        yield
    except LenetError as error:
        raise type(error)(f"Cannot use {name}: {str(error).rstrip('.')}.") from None
    except (
        ArithmeticError,
        LookupError,
        RecursionError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        # A graph has no checksum, so a flipped bit cannot be told from a form that is new to us.
        raise LenetError(f"Cannot use {name}: we cannot follow its network ({error!r}).") from error
