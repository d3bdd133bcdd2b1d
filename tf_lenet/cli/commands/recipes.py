"""`tf-lenet recipes`."""

import msgspec
from absl.flags import FlagValues

from tf_lenet.cli.printing import print_result
from tf_lenet.descriptions import recipe_files
from tf_lenet.errors import LenetError
from tf_lenet.text_tables import table


def run(flags: FlagValues, *names: str) -> None:
    if len(names) > 1:
        raise LenetError("Give one recipe's name, or none.")
    if names:
        recipe = recipe_files.load_recipe(names[0])
        print_result(
            flags, msgspec.to_builtins(recipe), lambda _: recipe_files.recipe_as_toml(recipe)
        )
    else:
        about = {n: recipe_files.load_recipe(n).description for n in recipe_files.built_in_names()}
        print_result(flags, about, lambda _: table(["Recipe", ""], list(about.items()), left=2))
