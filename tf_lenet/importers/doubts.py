"""What can be wrong with a model that was read rightly, and would else show as a bare figure."""

from collections.abc import Iterator

import numpy as np

from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.locating import is_own_name
from tf_lenet.datasets.splitting import stratified_sample
from tf_lenet.descriptions.layers import BatchNorm
from tf_lenet.errors import LenetError
from tf_lenet.importers.imported import Imported
from tf_lenet.importers.pixels import Scaling, parse_pixels
from tf_lenet.importers.preprocessing import as_original_input
from tf_lenet.options import option
from tf_lenet.v1.engine import V1Engine

VALIDATION_ROWS = 1000
BEYOND_DOUBT = 0.96  # No other scaling can gain enough on this to be worth trying.
WORKS = 0.5
PLAIN_GAIN = 0.15  # In accuracy. On 1,000 rows, chance moves it by about 0.015.
NOTABLE_GAIN = 0.03


def stale_statistics(imported: Imported) -> str | None:
    """A script that never ran batch norm's update ops leaves its statistics where they started."""
    weights = imported.weights
    stale = [
        imported.origins.get(layer.weight_name("mean")) or layer.name
        for layer in imported.architecture.layers
        if isinstance(layer, BatchNorm)
        and not weights[layer.weight_name("mean")].any()
        and np.allclose(weights[layer.weight_name("variance")], 1, atol=1e-4)
    ]
    if not stale:
        return None
    return (
        f"Its batch norm's moving statistics were never updated ({', '.join(stale)}): they are"
        " still 0 and 1, so it answers worse than in training, here and wherever it is exported."
        " Its script has to run tf.GraphKeys.UPDATE_OPS with each training step."
    )


def check_pixels(imported: Imported, data: Dataset, assumed: Scaling) -> str | None:
    """Stops if another scaling plainly works where ours plainly fails. For less, returns a note."""
    rows = data.split(VALIDATION_ROWS).validation
    if is_own_name(data.info.name):  # It may be small, and none of it was trained on here.
        rows = stratified_sample(data.train_labels, VALIDATION_ROWS, spare=0)
    images, labels = data.train_images[rows], data.train_labels[rows]
    engine = V1Engine(imported.architecture, imported.weights, "cpu")

    def accuracy(scaling: Scaling) -> float:
        logits = engine.logits(as_original_input(imported.architecture, images, scaling))
        return float(np.mean(logits.argmax(axis=1) == labels))

    if len(rows) < VALIDATION_ROWS // 20 or (ours := accuracy(assumed)) > BEYOND_DOUBT:
        return None
    scores = {scaling: accuracy(scaling) for scaling in _usual_scalings(data)}
    best = max(scores, key=lambda scaling: scores[scaling])
    if scores[best] < WORKS:  # As with an untrained model, where luck decides.
        return None
    finding = (
        f"with pixels {assumed.text} it gets {ours:.0%} of {data.info.name}'s validation rows"
        f" right, and with {best.text} {scores[best]:.0%}. Give {option('pixels', best.text)},"
        f" or {option('pixels', assumed.text)} if that is what it was trained on"
    )
    if scores[best] - ours >= PLAIN_GAIN:
        raise LenetError(finding)
    return f"Note that {finding}." if scores[best] - ours >= NOTABLE_GAIN else None


def _usual_scalings(data: Dataset) -> Iterator[Scaling]:
    sample = data.train_images[:: max(len(data.train_images) // 5000, 1)] / 255
    standardised = f"{sample.mean():.4f},{max(sample.std(), 1e-4):.4f}"
    # The last two are dark ink on white paper.
    for text in "0..1", "0..255", "-1..1", "-0.5..0.5", standardised, "1..0", "255..0":
        yield parse_pixels(text)
