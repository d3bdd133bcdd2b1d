"""What every reader of other people's models gives, whatever the format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tf_lenet.arrays import Array, Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.importers.pixels import Scaling


class Original(NamedTuple):
    """A way to run the model as it came, to prove the rebuilt network against."""

    # From float32 [N, height, width, channels] to [N, classes], with dropout off.
    run: Callable[[Array], Array]
    description: str  # It completes "agrees with ...", as in "its own graph".
    gives_probabilities: bool = False  # Rather than logits.


@dataclass(frozen=True)
class Imported:
    architecture: Architecture  # It takes what the original takes, but with the channels last.
    weights: Arrays
    original: Original | None  # None if there are only weights.
    # By our name for a layer or a weight, what the original calls it. These are a stranger's text.
    origins: dict[str, str] = field(default_factory=dict)
    fed_dropouts: tuple[str, ...] = ()  # Those whose rate the model does not state.
    takes_whole_numbers: bool = False
    stated_pixels: Scaling | None = None  # If it says what was done to pixels before its input.
    notes: tuple[str, ...] = ()  # Whole sentences, which the user is shown.
