"""`parity --against`: a model against a port of it. The logits judge, and the layers explain."""

from typing import Any

import numpy as np

from tf_lenet.arrays import Array, as_floats
from tf_lenet.descriptions.layers import Dropout, Pad, Shape, show_shape
from tf_lenet.devices import Device
from tf_lenet.importers.pixels import AS_STATED, parse_pixels
from tf_lenet.parity.diagnosis import Difference, Meeting, first_difference, meetings
from tf_lenet.parity.engines import FORWARD_TOLERANCE, Check
from tf_lenet.parity.feeding import FED, Network, fed, fits, pixels_hint
from tf_lenet.parity.steps import Step, engine_for, gaps, outputs

# Looser than a layer's, because a port may round differently, as a folded batch norm does.
LOGITS_TOLERANCE = 5e-5
NOISE_IMAGES = 128
PROBES = 8  # Of each kind of input, those that differ the most are followed through the layers.


def against(
    original: Network,
    port: Network,
    images: Array | None = None,
    pixels: str | None = None,
    device: Device = "cpu",
) -> dict[str, Any]:
    """Compares inference on `images`, or on noise if they are None or do not fit."""
    scaling = None if pixels in (None, AS_STATED) else parse_pixels(pixels or "")
    shapes = [network.architecture.input_shape for network in (original, port)]
    shape = min(shapes)
    if not all(fits(shape, own) for own in shapes):
        detail = (
            f"it takes {show_shape(shapes[1])}, where the original takes {show_shape(shapes[0])}"
        )
        return _result([], Difference(port.steps[0].name, "input shape", detail, False), [])

    ours, theirs, notes = fed(original, port, shape, scaling)
    if images is not None and not fits(images.shape[1:], shape):
        notes.append(f"The test images are {show_shape(images.shape[1:])}, so noise is used.")
        images = None
    engines = [engine_for(steps, shape, device) for steps in (ours, theirs)]
    checks, probes = [], []
    for name, inputs in _inputs(shape, images).items():
        each = gaps(*(engine.logits(inputs) for engine in engines))
        worst = float(each.max())
        checks.append(Check(f"{name} logits", worst, worst, LOGITS_TOLERANCE))
        probes.append(as_floats(inputs[np.argsort(-each)[:PROBES]]))
    our_values, their_values = (outputs(steps, np.concatenate(probes)) for steps in (ours, theirs))

    difference = None
    if not all(check.ok for check in checks):
        difference = first_difference(ours, theirs, our_values, their_values)
        if difference.cause == "pixel scaling" and not scaling:
            notes += pixels_hint(original, port)
    checks = _lined_up(ours, theirs, meetings(our_values, their_values)) + checks
    return _result(checks, difference, notes + _other_notes(original, port))


def _inputs(shape: Shape, images: Array | None) -> dict[str, Array]:
    random = np.random.default_rng(0)
    # Signed and large values show a clipped or leaky activation that no image would.
    reach = np.geomspace(1, 16, NOISE_IMAGES).reshape(-1, 1, 1, 1)
    signed = {"signed noise": reach * random.uniform(-1, 1, (NOISE_IMAGES, *shape))}
    if images is None:
        return {"noise": random.uniform(0, 1, (NOISE_IMAGES, *shape))} | signed
    margins = Pad(name=FED, size=shape[:2]).margins(images.shape[1:])
    return {"test set": np.pad(images, [(0, 0), *margins, (0, 0)])} | signed


def _lined_up(ours: list[Step], theirs: list[Step], found: list[Meeting]) -> list[Check]:
    """A row for each of the port's layers that gives what one of the original's does."""
    rows = {}
    for original, port, gap in found:
        if original and port and (name := theirs[port - 1].name) != FED:
            label = f"layer {name} = {ours[original - 1].name}"
            rows[name] = Check(label, gap, gap, FORWARD_TOLERANCE)
    return list(rows.values())


def _other_notes(original: Network, port: Network) -> list[str]:
    def kept(network: Network) -> str:
        layers = network.architecture.layers
        shares = [x.keep_prob for x in layers if isinstance(x, Dropout) and x.keep_prob < 1]
        return " and ".join(f"{share:.4g}" for share in shares) or "everything"

    notes = []
    if kept(original) != kept(port):
        notes.append(
            f"Dropout keeps {kept(port)} in the port and {kept(original)} in the original."
            " That matters only in training."
        )
    if (theirs := port.architecture.classes) != (ours := original.architecture.classes):
        notes.append(f"The port has {theirs} classes, and the original {ours}.")
    return notes


def _result(checks: list[Check], difference: Difference | None, notes: list[str]) -> dict[str, Any]:
    return {
        "ok": difference is None,
        "checks": [check._asdict() | {"ok": check.ok} for check in checks],
        "first_difference": difference and difference._asdict(),
        "notes": notes,
    }
