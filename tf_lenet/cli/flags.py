"""Each command's flags. This file is all that --help and a mistyped flag need."""

import difflib
import functools
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from absl import flags

from tf_lenet.errors import LenetError


class Flag(NamedTuple):
    define: Callable[..., Any]
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()


class Command(NamedTuple):
    help: str
    flags: dict[str, Flag]
    operands: str = ""


def text(help: str, default: str | None = None) -> Flag:
    return Flag(flags.DEFINE_string, help, default)


def whole(help: str, default: int | None = None) -> Flag:
    return Flag(flags.DEFINE_integer, help, default)


def switch(help: str) -> Flag:
    return Flag(flags.DEFINE_boolean, help, False)


def choice(help: str, *choices: str, default: str | None = None) -> Flag:
    return Flag(functools.partial(flags.DEFINE_enum, case_sensitive=False), help, default, choices)


PAGE_PORT = 1998  # The year of LeNet-5.

JSON = {"json": switch("Print JSON, and nothing else, on stdout.")}
DEVICE = {"device": choice("auto takes a GPU if one works.", "auto", "cpu", "gpu", default="auto")}
ENGINE = {"engine": choice("", "v1", "keras", default="v1")}
SHOW = {"show": switch("Open the pictures in windows as well.")}
FORCE = {"force": switch("Replace a file that is in the way, unless it is an input or a run.")}
DATA = {
    "dataset": text(
        "A folder of class folders, an .npz or a .csv; or mnist, fashion_mnist, kmnist,"
        " emnist/letters, cifar10, ... (default: its own)."
    ),
    "data_dir": text("A folder with the data set's four IDX files, or with class folders."),
}
PREPARATION = {
    "kind": choice("Default: what the data shows.", "digits", "objects", "symbols"),
    "image_size": text("The input's side, or HEIGHTxWIDTH (default: by the data)."),
}
HINTS = {
    "pixels": text("With no run record: 0..1, -1..1, 0..255 or MEAN,STD. See also --dataset=none."),
    "copy": whole("With no run record: which network to take, where the graph holds several."),
    "keep_prob": Flag(flags.DEFINE_float, "With no run record: dropout's, where it was only fed."),
}
LENGTH = {
    "steps": whole("Train for this many steps."),
    "epochs": whole("Train for this many epochs."),
    "batch_size": whole("Examples in a step."),
    "learning_rate": Flag(flags.DEFINE_float, "The peak learning rate."),
    "train_examples": whole("Train on only this many rows, with each class in its share."),
    "set": Flag(flags.DEFINE_multi_string, "KEY=VALUE for any recipe key. Repeatable.", []),
}
CHECKPOINT = {
    "checkpoint": text(
        "A prefix, any of its files, its folder, or `pretrained`; or a frozen .pb, a SavedModel,"
        " an .h5 or a .keras file (default: checkpoints/LeNet-5.ckpt)."
    ),
    **DATA,
    **HINTS,
    "recipe": text("With no run record and no .meta: the recipe that describes the network."),
    **DEVICE,
}

COMMANDS = {
    "train": Command(
        "Train a recipe, test it and save it.",
        {
            "recipe": text("A name from `recipes`, or a TOML file (default: blog)."),
            "engine": choice("Default: v1, or the resumed run's.", "v1", "keras"),
            "seed": whole("Decides the weights, batches, dropout and distortions (default: 1)."),
            "checkpoint_dir": text("Where the run is saved.", "checkpoints"),
            **DATA,
            **PREPARATION,
            **LENGTH,
            "start_from": text("Train on from this model: anything that --checkpoint takes."),
            **HINTS,
            "resume": switch("Carry on with the interrupted run in --checkpoint_dir."),
            "save_every": Flag(flags.DEFINE_float, "Seconds between saves along the way.", 15),
            "towers": whole(
                "Parts to split each batch into, up to 32 (default: by cores and size)."
            ),
            **DEVICE,
            **FORCE,
            **SHOW,
            **JSON,
        },
    ),
    "evaluate": Command(
        "Score a checkpoint on the whole test set.",
        {
            **CHECKPOINT,
            **ENGINE,
            "logits": text("Also save the logits in this .npy file."),
            **FORCE,
            **JSON,
        },
    ),
    "parity": Command(
        "Compare the v1 graph with its Keras twin, or a model with your port of it.",
        {**CHECKPOINT, "against": text("Your port: anything that --checkpoint takes."), **JSON},
    ),
    "predict": Command(
        "Read picture files, or label the rows of a .csv or .npz file.",
        {
            **CHECKPOINT,
            **ENGINE,
            "output": text(
                "Write the answers in this CSV file, as ImageId,Label; for pictures, also Sure."
            ),
            "plot": text(
                "Draw what was found in the first 12 files, in this PNG, PDF or SVG file."
            ),
            **FORCE,
            **SHOW,
            **JSON,
        },
        "FILE|FOLDER|TABLE...",
    ),
    "export": Command(
        "Write a checkpoint in another format, and check it there.",
        {
            **CHECKPOINT,
            "format": choice(
                "Default: by --output.",
                "keras",
                "saved_model",
                "tflite",
                "onnx",
                "python",
                "checkpoint",
            ),
            "quantize": choice("For tflite: whole numbers only, for a microcontroller.", "int8"),
            "output": text("The file or folder to write (default: LeNet-5.keras, and so on)."),
            **FORCE,
            **JSON,
        },
    ),
    "summary": Command(
        "Print the layer table of a recipe or a checkpoint.",
        {
            **CHECKPOINT,
            "recipe": text("A name from `recipes`, or a TOML file."),
            **JSON,
        },
    ),
    "plot": Command(
        "Draw a checkpoint's curves, mistakes, filters and feature maps.",
        {
            **CHECKPOINT,
            **ENGINE,
            "output": text("The folder for the pictures.", "plots"),
            "image": text("A picture file for the feature maps (default: the first test image)."),
            **FORCE,
            **SHOW,
            **JSON,
        },
    ),
    "explore": Command(
        "Draw a digit, see every layer, and watch it learn, in a browser.",
        {
            **CHECKPOINT,
            "checkpoint": text(
                "Anything that `evaluate` takes (default: the last run, or else pretrained)."
            ),
            "port": whole(f"On this computer only (default: {PAGE_PORT}, or else a free one)."),
            "browser": Flag(flags.DEFINE_boolean, "--nobrowser only prints the address.", True),
            "output": text("The folder in which the page's runs are saved.", "explored"),
        },
    ),
    "recipes": Command("List the recipes, or print one as TOML to copy and edit.", JSON, "[NAME]"),
    "sweep": Command(
        "Train recipes x settings x seeds, and rank them on validation data.",
        {
            "recipe": Flag(flags.DEFINE_list, "Names or TOML files, with commas between.", "blog"),
            "vary": Flag(flags.DEFINE_multi_string, "KEY=V1,V2 for a recipe key. Repeatable.", []),
            "seeds": whole("Train each with seeds 1 to this.", 3),
            "output": text("The folder for the runs, the CSV and the plots.", "sweep"),
            "scheduler": text("A Dask scheduler's address (default: a process per core here)."),
            **ENGINE,
            **DATA,
            **PREPARATION,
            **LENGTH,
            **DEVICE,
            **FORCE,
            **JSON,
        },
    ),
}


def parse(name: str, arguments: list[str]) -> tuple[flags.FlagValues, list[str]]:
    """The command's flags, apart from absl's global ones, and its other arguments."""
    values = flags.FlagValues()
    for key, flag in COMMANDS[name].flags.items():
        choices = [flag.choices] if flag.choices else []
        flag.define(key, flag.default, *choices, flag.help, flag_values=values)
    try:
        _, *operands = values([name, *arguments])
    except flags.UnrecognizedFlagError as error:
        hint = suggestion(error.flagname, [f"--{key}" for key in COMMANDS[name].flags])
        raise LenetError(f"{name} has no flag --{error.flagname}. {hint}") from None
    except flags.Error as error:
        raise LenetError(f"{error}. See `{name} --help`.") from None
    if operands and not COMMANDS[name].operands:
        raise LenetError(f"{name} takes only flags, not {operands[0]}. See `{name} --help`.")
    if empty := [key for key in values if values[key].value == ""]:
        raise LenetError(f"--{empty[0]} needs a value.")
    return values, operands


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]}?" if close else "See --help."


def usage(name: str | None) -> str:
    if name is None:
        lines = [f"  {name:<10}{command.help}" for name, command in COMMANDS.items()]
        ending = "`tf-lenet COMMAND --help` lists a command's flags."
        return "\n".join(["Usage: tf-lenet COMMAND [--flag=value ...]", "", *lines, "", ending])
    command = COMMANDS[name]
    lines = [f"Usage: tf-lenet {name} [--flag=value ...] {command.operands}", "", command.help, ""]
    for key, flag in command.flags.items():
        choices = f"{'|'.join(flag.choices)}. " if flag.choices else ""
        default = f" Default: {flag.default}." if flag.default else ""
        described = f"  --{key:<16}{choices}{flag.help}".rstrip() + default
        lines += textwrap.wrap(described, 100, subsequent_indent=" " * 20)
    return "\n".join(lines)
