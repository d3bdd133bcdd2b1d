"""The few settings of a run that the page offers, and the `train` command that says the same."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from tf_lenet.datasets.dataset import Dataset
from tf_lenet.datasets.describing import Wishes
from tf_lenet.datasets.locating import is_users_own
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.descriptions import layers
from tf_lenet.descriptions.data import NO_DATA, DataInfo
from tf_lenet.descriptions.layers import ActivationName, Count, pair, show_shape
from tf_lenet.descriptions.recipe import DEFAULT_VALIDATION, Positive, Recipe, checked_seed
from tf_lenet.descriptions.recipe_changes import change_recipe, flag_changes
from tf_lenet.descriptions.recipe_files import built_in_names, load_recipe
from tf_lenet.engine_choice import DEFAULT_ENGINE
from tf_lenet.errors import LenetError
from tf_lenet.options import command, option, spelled_for_shell
from tf_lenet.training.runs import NewRun

# Each is above what every built-in recipe needs on MNIST.
MAX_PARAMETERS = 5_000_000
MAX_BATCH_ACTIVATIONS = 100_000_000
MAX_STEPS = 100_000
MAX_STEP_WORK, MAX_WORK = 3e10, 3e13  # Multiply-adds and activations, going forward.


class Choices(Struct, frozen=True, forbid_unknown_fields=True):
    """`activation` and `pooling` are None for a recipe that has none."""

    recipe: str
    activation: ActivationName | None
    pooling: Literal["max_pool", "average_pool", "subsample"] | None
    filters: tuple[Count, ...]  # Of each convolution.
    kernel: Count
    dropout: Annotated[float, Meta(ge=0, lt=1)]  # The share that is dropped.
    rate: Positive
    examples: Count
    steps: Count
    seed: int = 1


class TrainingData(NamedTuple):
    dataset: Dataset
    flags: dict[str, str]  # Those with which `train` loads just this.

    @classmethod
    def load(cls, flags: dict[str, str]) -> "TrainingData":
        wishes = Wishes.checked(flags.get("kind"), flags.get("image_size"))
        return cls(load_dataset(flags.get("dataset"), flags.get("data_dir"), wishes), flags)


def flags_for_data(info: DataInfo, dataset: str | None, data_dir: str | None) -> dict[str, str]:
    """For the data that was asked for, or else for a model's own. With neither, for MNIST."""
    is_own = is_users_own(info.name)
    if not (dataset or data_dir):
        dataset, data_dir = (info.folder, None) if is_own else (info.name, info.folder)
    if dataset == NO_DATA or not (dataset or data_dir):
        return {"dataset": "mnist"}
    flags = {"dataset": dataset, "data_dir": data_dir}
    if is_own or info.prepared:
        flags |= {"kind": info.kind, "image_size": show_shape(info.image_shape[:2])}
    return {key: value for key, value in flags.items() if value}


def offered_recipes() -> dict[str, Recipe]:
    names = sorted(set(built_in_names()) - {"fine_tune"}, key=lambda name: (name != "blog", name))
    return {name: load_recipe(name) for name in names}


def as_written(recipe: Recipe, data: Dataset) -> Choices:
    """The choices that leave `recipe` as it is."""
    convolutions = [layer for layer in recipe.layers if isinstance(layer, layers.Conv)]
    rows = len(data.split(recipe.validation or DEFAULT_VALIDATION).training)
    return Choices(
        recipe=recipe.name,
        activation=next((x.activation for x in recipe.layers if x.activation != "none"), None),
        pooling=next((x.type for x in recipe.layers if isinstance(x, layers.Pool)), None),  # type: ignore[misc]
        filters=tuple(layer.filters for layer in convolutions),
        kernel=pair(convolutions[0].kernel)[0],
        dropout=next((1 - x.keep_prob for x in recipe.layers if isinstance(x, layers.Dropout)), 0),
        rate=recipe.optimizer.learning_rate,
        examples=rows,
        steps=recipe.total_steps(rows),
    )


class ChosenRun(NamedTuple):
    run: NewRun
    name: str  # The recipe's, and what was changed.
    arguments: str  # Of the command line that repeats it.


def run_for(choices: Choices, data: TrainingData) -> ChosenRun:
    """Raises a `LenetError` if the network does not fit the data, or the run is too large."""
    written = offered_recipes().get(choices.recipe)  # Never a path.
    if written is None:
        raise LenetError(f"There is no built-in recipe {choices.recipe}.")
    usual = as_written(written, data.dataset)
    settings = _settings(written, usual, choices)
    recipe = change_recipe(written, flag_changes(settings))
    _check_size(recipe, data.dataset)
    flags: dict[str, str | int] = {
        "recipe": written.name,
        **data.flags,
        "seed": checked_seed(choices.seed),
    }
    with spelled_for_shell():
        words = [command("train", **flags), *(option("set", setting) for setting in settings)]
    changed = [
        f"{key} {'/'.join(map(str, value)) if isinstance(value, tuple) else value}"
        for key in Choices.__struct_fields__
        if (value := getattr(choices, key)) != getattr(usual, key)
    ]
    run = NewRun(written, recipe, DEFAULT_ENGINE, choices.seed, towers=None)
    return ChosenRun(run, ", ".join([written.name, *changed]), " ".join(words))


def _settings(recipe: Recipe, usual: Choices, chosen: Choices) -> list[str]:
    """As `--set` takes them."""
    if len(chosen.filters) != len(usual.filters):
        raise LenetError(f"{recipe.name} has {len(usual.filters)} convolutions to give filters.")
    changes: dict[str, object] = {}
    if chosen.activation not in (None, usual.activation):
        changes["activation"] = chosen.activation
    filters = iter(chosen.filters)
    for layer in recipe.layers:
        key = f"layers.{layer.name}"
        if isinstance(layer, layers.Pool) and chosen.pooling not in (None, layer.type):
            changes[f"{key}.type"] = chosen.pooling
        if isinstance(layer, layers.Dropout) and chosen.dropout != usual.dropout:
            changes[f"{key}.keep_prob"] = f"{1 - chosen.dropout:.6g}"
        if isinstance(layer, layers.Conv):
            if (count := next(filters)) != layer.filters:
                changes[f"{key}.filters"] = count
            if chosen.kernel != usual.kernel:
                changes[f"{key}.kernel"] = chosen.kernel
            if layer.connections and chosen.filters != usual.filters:
                changes[f"{key}.connections"] = "[]"  # The table is for its own numbers of maps.
    if chosen.dropout and not any(isinstance(x, layers.Dropout) for x in recipe.layers):
        # Where the blog has it: before the last layer with weights.
        last = max(i for i, layer in enumerate(recipe.layers) if isinstance(layer, layers.Dense))
        changes["layers.dropout"] = (
            f'{{type="dropout", keep_prob={1 - chosen.dropout:.6g},'
            f' after="{recipe.layers[last - 1].name}"}}'
        )
    if chosen.rate != usual.rate:
        changes["learning_rate"] = chosen.rate
    if chosen.examples != usual.examples:
        changes["train_examples"] = chosen.examples
    if (chosen.examples, chosen.steps) != (usual.examples, usual.steps):
        changes["steps"] = chosen.steps
    if not recipe.validation:  # Runs are compared on these rows, and never on the test set.
        changes["validation"] = DEFAULT_VALIDATION
    return [f"{key}={value}" for key, value in changes.items()]


def _check_size(recipe: Recipe, data: Dataset) -> None:
    network = recipe.architecture(data.info.image_shape, data.info.classes)
    steps = recipe.total_steps(len(data.split_for(recipe).training))
    step_work = recipe.batch_size * network.work
    for amount, limit, what, remedy in (
        (network.parameters, MAX_PARAMETERS, "parameters", "filters"),
        (
            recipe.batch_size * network.activations,
            MAX_BATCH_ACTIVATIONS,
            "values in a batch",
            "filters",
        ),
        (step_work, MAX_STEP_WORK, "multiplications in a step", "filters"),
        (steps, MAX_STEPS, "steps", "steps"),
        (steps * step_work, MAX_WORK, "multiplications", "steps or filters"),
    ):
        if amount > limit:
            raise LenetError(
                f"This run has {amount:,} {what}, and the page allows {limit:,.0f}."
                f" Take fewer {remedy}, or use the train command."
            )
