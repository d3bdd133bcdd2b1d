"""Scores from logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_lenet.arrays import Array, log_softmax
from tf_lenet.errors import LenetError


def checked_finite(logits: Array) -> Array:
    """Refuses NaN and infinity. No logit beats NaN, so `label_ranks` would count it as right."""
    if not np.isfinite(logits).all():
        raise LenetError("The model's logits are NaN or infinite: its weights are too large.")
    return logits


def label_ranks(logits: Array, labels: Array) -> Array:
    """The right class's rank in each row of logits, 0 for the largest. Ties go as in argmax."""
    right = np.take_along_axis(logits, labels[:, None], axis=1)
    earlier = np.arange(logits.shape[1]) < labels[:, None]
    return ((logits > right) | (logits == right) & earlier).sum(axis=1)


def score(logits: Array, labels: Array, unread: int = 0) -> dict[str, float]:
    """The mean cross-entropy, and the shares of top-1 and top-5 answers. The `unread` are wrong."""
    rank = label_ranks(logits, labels)
    return {
        "loss": float(-log_softmax(logits)[np.arange(len(labels)), labels].mean()),
        "accuracy": float(np.sum(rank == 0) / (len(labels) + unread)),
        "top5_accuracy": float(np.sum(rank < 5) / (len(labels) + unread)),
    }


def confusion(logits: Array, labels: Array) -> Array:
    """Counts [true class, answer]."""
    classes = logits.shape[1]
    cells = np.bincount(labels * classes + logits.argmax(axis=1), minlength=classes**2)
    return cells.reshape(classes, classes)


def worst_mistakes(probabilities: Array, labels: Array) -> Array:
    """The rows that are answered wrongly, the most confident first."""
    wrong = np.flatnonzero(probabilities.argmax(axis=1) != labels)
    return wrong[np.argsort(-probabilities[wrong].max(axis=1), kind="stable")]


def evaluation(
    logits: Array, labels: Array, class_names: Sequence[str], unread: Sequence[int] = ()
) -> dict[str, Any]:
    """The scores, the counts behind them, and each class's share. `unread` are more labels."""
    rights = np.bincount(labels[logits.argmax(axis=1) == labels], minlength=len(class_names))
    counts = np.bincount(np.append(labels, unread).astype(int), minlength=len(class_names))
    per_class = [
        {"class": name, "correct": right, "total": total, "accuracy": right / total}
        for name, right, total in zip(class_names, rights.tolist(), counts.tolist(), strict=True)
        if total
    ]
    totals = {"correct": int(rights.sum()), "total": int(counts.sum()), "per_class": per_class}
    return score(logits, labels, len(unread)) | totals
