"""Reads the description and the arrays of an .h5 or a .keras file, without Keras."""

import contextlib
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from tf_lenet.descriptions.architecture import MAX_PARAMETERS
from tf_lenet.errors import LenetError
from tf_lenet.importers.keras_models.configs import Chain, KerasLayer, read_chain

CONFIG, WEIGHTS = "config.json", "model.weights.h5"  # Within a .keras file.
MAX_CONFIG_BYTES = 10_000_000
MAX_BYTES = 16 * MAX_PARAMETERS  # Four bytes for a weight, and for three slots of an optimiser.

Stored = list[tuple[Any, str]]  # A layer's unread datasets, each with its name or "".


def read_h5(path: Path) -> Chain:
    with _opened(path) as file:
        if "model_config" not in file.attrs:
            if "layer_names" in file.attrs or "model_weights" in file or "vars" in file:
                raise LenetError(
                    "it holds only weights, with no description of the layers. Build the model,"
                    " call its load_weights, and save the whole of it with model.save"
                )
            raise LenetError("it is an HDF5 file, but holds no Keras model")
        if (version := _text(file.attrs.get("keras_version", "2"))).startswith(("0.", "1.")):
            raise LenetError(f"it was saved by Keras {version}, and we read those from 2.0 on")
        chain = read_chain(file.attrs["model_config"])
        chain.backend = _text(file.attrs.get("backend", "tensorflow"))
        if "model_weights" not in file:
            raise LenetError("it describes a model, but holds no weights")
        stored: list[Stored] = []
        for name, layers in itertools.groupby(chain.weighted, lambda layer: layer.place[0].name):
            stored += _by_name(file["model_weights"].get(name), list(layers))
        _read_arrays(chain, stored)
    return chain


def read_archive(path: Path) -> Chain:
    try:
        with zipfile.ZipFile(path) as archive:
            if CONFIG not in archive.namelist():
                raise LenetError("it is a zip archive, but holds no Keras model")
            chain = read_chain(_member(archive, CONFIG, MAX_CONFIG_BYTES))
            if WEIGHTS not in archive.namelist():
                raise LenetError(f"it has no {WEIGHTS}, the only form of weights that we read")
            weights = io.BytesIO(_member(archive, WEIGHTS, MAX_BYTES))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise LenetError(f"it is damaged ({error})") from None
    with _opened(weights) as file:
        paths: list[str] = []
        file.visit(paths.append)
        _read_arrays(chain, [_by_rank(file, paths, layer) for layer in chain.weighted])
    return chain


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if (size := archive.getinfo(name).file_size) > limit:
        raise LenetError(f"its {name} unpacks to {size:,} bytes; the limit is {limit:,}")
    with archive.open(name) as member:
        return member.read(limit)


@contextlib.contextmanager
def _opened(source: Path | io.BytesIO) -> Iterator[Any]:
    try:
        with h5py.File(source, "r", locking=False) as file:
            _check_contents(file)
            yield file
    except (OSError, RuntimeError) as error:
        if isinstance(error, RecursionError):
            raise
        raise LenetError(f"it is damaged ({error})") from None


def _check_contents(file: Any) -> None:
    """All of them, and not only what we read, because Keras may open the file after us."""
    links: list[tuple[str, Any]] = []
    file.visititems_links(lambda name, link: links.append((name, link)))
    size = 0
    for name, link in links:
        if not isinstance(link, h5py.HardLink):
            raise LenetError(f"its {name} is a link to somewhere else, and we follow none")
        if isinstance(item := file[name], h5py.Dataset):
            if item.external or item.is_virtual:
                raise LenetError(f"its {name} is stored in another file, and we open no other")
            size += item.nbytes if item.shape is not None else 0
    if size > MAX_BYTES:
        raise LenetError(f"its arrays take {size:,} bytes; the limit is {MAX_BYTES:,}")


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _by_name(group: Any, layers: list[KerasLayer]) -> list[Stored]:
    """An .h5 file has a group for each outermost layer. A nested model's layers share one."""
    names = [] if group is None else map(_text, group.attrs.get("weight_names", []))
    stored = [(group.get(name), name) for name in names]
    if len(layers) == 1:
        return [stored]
    # Their order within it depends on the version and on what was frozen, so we go by the names.
    scopes: dict[str, Stored] = {}
    for dataset, name in stored:
        scopes.setdefault(name.rpartition("/")[0].rpartition("/")[2], []).append((dataset, name))
    # A model that was built twice in one TensorFlow 1 graph has a number added to each scope.
    for by_layer in scopes, {re.sub(r"_\d+$", "", scope): found for scope, found in scopes.items()}:
        if sorted(by_layer) == sorted(layer.name for layer in layers):
            return [by_layer[layer.name] for layer in layers]
    raise LenetError(
        f"the names of the weights in its nested model {layers[0].place[0].name} do not say"
        " which layer each belongs to"
    )


def _by_rank(file: Any, paths: list[str], layer: KerasLayer) -> Stored:
    """A .keras file goes by classes: layers/conv2d, then layers/conv2d_1, whatever their names.

    Keras 2.13 has another word for "layers" and skips numbers, and on Windows it wrote backslashes.
    """
    prefix = ""
    for step in layer.place:
        stem = "_?".join(map(re.escape, step.class_name.lower()))
        holder = r"(?:layers|_layer_checkpoint_dependencies)[/\\]"
        pattern = re.compile(rf"{re.escape(prefix)}[/\\]?{holder}{stem}(?:_(\d+))?(?=[/\\])")
        found = {int(match[1] or 0): match[0] for match in map(pattern.match, paths) if match}
        if step.rank >= len(found):
            return []
        prefix = found[sorted(found)[step.rank]]
    group = file.get(f"{prefix}/vars", {})
    return [(group.get(str(index)), "") for index in range(len(group))]


def _read_arrays(chain: Chain, stored: list[Stored]) -> None:
    size = 0
    for layer, found in zip(chain.weighted, stored, strict=True):
        usable = [d for d, _ in found if isinstance(d, h5py.Dataset) and d.dtype.kind in "fiu"]
        if not len(usable) == len(found) == len(layer.variable_names):
            raise layer.refusal(
                f"needs {len(layer.variable_names)} arrays of numbers, but we find {len(usable)}"
            )
        size += sum(dataset.size for dataset in usable)
    if size > MAX_PARAMETERS:
        raise LenetError(f"it has {size:,} weights; the limit is {MAX_PARAMETERS:,}")
    for layer, found in zip(chain.weighted, stored, strict=True):
        for short, (dataset, name) in zip(layer.variable_names, found, strict=True):
            layer.variables[short] = dataset[()], name.removesuffix(":0") or f"{layer.name}/{short}"
