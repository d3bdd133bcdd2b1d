"""What a user tells us of somebody else's model, where the model itself does not."""

from dataclasses import dataclass

from tf_lenet.checkpoints.verifying import VerifiedCheckpoint
from tf_lenet.datasets.locating import DataSource, Folder
from tf_lenet.descriptions.data import NO_DATA
from tf_lenet.descriptions.recipe import Recipe
from tf_lenet.errors import LenetError
from tf_lenet.importers.pixels import AS_STATED, Scaling, parse_pixels
from tf_lenet.importers.sources import ModelFile, Source
from tf_lenet.options import option


@dataclass(frozen=True)
class Hints:
    """`tf_lenet.load` describes each."""

    recipe: Recipe | None
    pixels: str | None
    dataset: DataSource | None
    data_dir: Folder | None
    copy: int | None
    keep_prob: float | None
    assume: bool

    @property
    def scaling(self) -> Scaling | None:
        return None if self.pixels in (None, AS_STATED) else parse_pixels(self.pixels or "")

    @property
    def fits_data(self) -> bool:
        """Whether the result takes a data set's images, rather than what the original took."""
        return self.dataset != NO_DATA and (self.assume or self.pixels is not None)

    def check(self, source: Source) -> None:
        """Refuses those that are wrong, or that would have no effect on `source`."""
        if self.keep_prob is not None and not 0 < self.keep_prob <= 1:
            raise LenetError(f"{option('keep_prob')} must be above 0 and at most 1.")
        values = {
            "recipe": self.recipe,
            "pixels": self.scaling,
            "copy": self.copy,
            "keep_prob": self.keep_prob,
        }
        given = [name for name, value in values.items() if value is not None]
        if isinstance(source, VerifiedCheckpoint):
            if (record := source.record) and given:
                raise LenetError(
                    f"{source.prefix} has a run record ({record.recipe} on {record.dataset});"
                    f" {option(given[0])} is only for checkpoints without one."
                )
        elif "recipe" in given:
            raise LenetError(
                f"This model states its network; {option('recipe')} is for a checkpoint."
            )
        elif "copy" in given and not (
            isinstance(source, ModelFile) and source.kind != "Keras file"
        ):
            raise LenetError(f"A Keras model is one network; {option('copy')} is for a graph.")
