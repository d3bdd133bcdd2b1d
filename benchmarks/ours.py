"""tf-lenet, through its Python API."""

from collections.abc import Callable

from msgspec.structs import replace

import tf_lenet
from benchmarks.job import Job, serve
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import DEFAULTS, load_recipe


def recipe_of(job: Job) -> Recipe:
    recipe = load_recipe(job.recipe)
    if job.recipe == "improved":
        plain = {key: getattr(DEFAULTS, key) for key in ("optimizer", "schedule", "augment")}
        return replace(recipe, **plain, validation=DEFAULTS.validation)
    sizes = {"conv1.filters": 6, "conv2.filters": 16, "fc1.units": 120, "fc2.units": 84}
    return change_recipe(recipe, {f"layers.{key}": size * job.width for key, size in sizes.items()})


def train(job: Job) -> dict[str, float]:
    record = tf_lenet.train(
        recipe_of(job),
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
    return tf_lenet.load(job.model, engine=job.engine, device=job.device).logits


if __name__ == "__main__":
    tf_lenet.configure()
    serve(train, scorer)
