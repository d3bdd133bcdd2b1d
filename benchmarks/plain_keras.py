"""The blog's network with Keras's own `fit` and `predict`. The runner turns oneDNN on for it."""

from collections.abc import Callable

import keras
import numpy as np
from keras import layers

from benchmarks.job import Job, serve, timed


def network(width: int) -> keras.Model:
    start = {
        "kernel_initializer": keras.initializers.TruncatedNormal(stddev=0.1),
        "bias_initializer": keras.initializers.Constant(0.1),
    }
    return keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Conv2D(6 * width, 5, padding="same", activation="relu", **start),
            layers.MaxPooling2D(),
            layers.Conv2D(16 * width, 5, padding="same", activation="relu", **start),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(120 * width, "relu", **start),
            layers.Dense(84 * width, "relu", **start),
            layers.Dropout(0.5),
            layers.Dense(10, **start),
        ]
    )


def train(job: Job) -> dict[str, float]:
    keras.utils.set_random_seed(job.seed)
    data, model = np.load(job.data), network(job.width)
    rows = 5000 + np.arange(job.steps * job.batch_size) % 55000
    x, y = data["train_images"][rows] / np.float32(255), data["train_labels"][rows]
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum")
    model.compile(keras.optimizers.Adam(1e-3, epsilon=1e-8), loss)
    seconds = timed(lambda: model.fit(x, y, job.batch_size, verbose=0))
    answers = model.predict(data["test_images"] / np.float32(255), 500, verbose=0).argmax(axis=1)
    return {"seconds": seconds, "accuracy": float(np.mean(answers == data["test_labels"]))}


def scorer(job: Job) -> Callable:
    model = network(job.width)
    return lambda images: model.predict(images / np.float32(255), 500, verbose=0)


if __name__ == "__main__":
    serve(train, scorer)
