"""tf-lenet, through its Python API."""

from collections.abc import Callable

import tf_lenet
from benchmarks.job import Job, serve
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe


def train(job: Job) -> dict[str, float]:
    sizes = {"conv1.filters": 6, "conv2.filters": 16, "fc1.units": 120, "fc2.units": 84}
    changes = {f"layers.{key}": size * job.width for key, size in sizes.items()}
    record = tf_lenet.train(
        change_recipe(load_recipe(job.recipe), changes),
        engine=job.engine,
        seed=job.seed,
        steps=job.steps,
        batch_size=job.batch_size,
        device=job.device,
        checkpoint_dir=None,
        report=None,
    ).record
    return {"seconds": record.train_seconds, "accuracy": record.test_accuracy}


def scorer(job: Job) -> Callable:
    return tf_lenet.load("pretrained", engine=job.engine, device=job.device).logits


if __name__ == "__main__":
    tf_lenet.configure()
    serve(train, scorer)
