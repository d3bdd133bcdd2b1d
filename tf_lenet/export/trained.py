"""What `export` needs of a model. `tf_lenet.Model` has all of it, but stands above this package."""

from typing import Any, Protocol

from tf_lenet import twin
from tf_lenet.checkpoints.record import RunRecord
from tf_lenet.datasets.dataset import Dataset
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.descriptions.data import DataInfo
from tf_lenet.engine.interface import Engine


class Trained(Protocol):
    architecture: Architecture
    data: DataInfo
    record: RunRecord | None
    origins: dict[str, str]
    takes_raw_values: bool

    @property
    def engine(self) -> Engine: ...

    def dataset(self) -> Dataset: ...


def twin_of(model: Trained) -> Any:
    """Unlike `Model.to_keras`, this leaves the choice of device to its caller."""
    return twin.build_model(model.architecture, model.engine.get_state())
