"""`evaluate`: the scores of a model on a whole test set."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from tf_lenet.files.datasets import Dataset
from tf_lenet.files.writing import replace_file
from tf_lenet.jobs.model import Model
from tf_lenet.maths import metrics


def evaluate(model: Model, data: Dataset, logits_file: Path | None = None) -> dict[str, Any]:
    logits = model.logits(data.test_images)
    if logits_file:
        np.save(contents := io.BytesIO(), logits)
        replace_file(logits_file, contents.getvalue())
    about = {"dataset": data.info.name, "engine": model.engine_name, "device": model.device}
    return about | metrics.evaluation(logits, data.test_labels, data.info.class_names)
