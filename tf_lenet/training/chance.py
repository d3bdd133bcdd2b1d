"""Noticing a run that has learned nothing."""

import numpy as np

from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets.dataset import Dataset

SATURATING = {"sigmoid", "tanh", "scaled_tanh", "softsign"}


def chance_note(record: RunRecord, data: Dataset) -> str | None:
    """What to tell the user, if a finished run does no better than one answer for all images."""
    commonest = np.bincount(data.test_labels).max() / len(data.test_labels)
    # Luck can add a little. This is 15.8% for MNIST, and 52.5% for two classes of equal size.
    luck = min(0.05 * (1 - commonest), 0.5 * commonest)
    if record.test_accuracy is None or record.test_accuracy >= commonest + luck:
        return None
    note = (
        f"Note: {record.test_accuracy:.2%} on the test set is about chance, since always giving the"
        f" commonest answer scores {commonest:.2%}."
    )
    if (record.validation_accuracy or 0) > (1 + commonest) / 2:
        return (
            f"{note} The validation rows score {record.validation_accuracy:.2%}, so the test set"
            " differs from the training set. Compare their labels, scales and backgrounds."
        )
    recipe = record.settings
    remedies = [
        f"a learning rate ten times above or below {recipe.optimizer.learning_rate:g}",
        f"more than {record.steps:,} steps",
    ]
    if slow := SATURATING & {layer.activation for layer in recipe.layers}:
        remedies.insert(0, f"relu for {min(slow)}, whose gradients fade from layer to layer")
    return (
        f"{note} Try {'; or '.join(remedies)}."
        " With your own data, check that the labels belong to the images."
    )
