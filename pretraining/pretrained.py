"""Trains `pretrained`: the blog's network, on MNIST and on what the finder cuts out of scenes."""

import argparse
import shutil
import tempfile
from pathlib import Path

import tf_lenet
from pretraining.extra_digits import cut_out
from pretraining.workshop import made_from_scenes
from tf_lenet.checkpoints.file_names import RECORD_FILE, STATE_FILE, files_of
from tf_lenet.checkpoints.finding import PRETRAINED
from tf_lenet.checkpoints.run_folder import RunFolder
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.engine.plan import Mix
from tf_lenet.training.runs import NewRun

SCENE_SEED, SEED, TOWERS = 2, 1, 2
SHARE = 0.5  # Of each batch, that is not MNIST's.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=60_000)
    parser.add_argument("--recipe", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--output", type=Path, default=PRETRAINED.parent)
    flags = parser.parse_args()

    recipe = load_recipe(flags.recipe)
    images, labels = made_from_scenes(flags.scenes, SCENE_SEED, cut_out)
    tf_lenet.configure()
    from tf_lenet.training.supervise import supervise  # noqa: PLC0415

    run = NewRun(recipe, recipe, "v1", SEED, TOWERS, mix=Mix(images, labels, SHARE))
    with tempfile.TemporaryDirectory() as scratch, RunFolder(made := Path(scratch)) as folder:
        supervise(run, load_dataset("mnist"), "cpu", folder, report=print)
        flags.output.mkdir(parents=True, exist_ok=True)
        for path in (
            *files_of(made / PRETRAINED.name).values(),
            made / STATE_FILE,
            made / RECORD_FILE,
        ):
            shutil.copy(path, flags.output)


if __name__ == "__main__":
    main()
