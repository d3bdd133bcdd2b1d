"""An engine by name. Only the one asked for is imported."""

from typing import TYPE_CHECKING

from tf_lenet.arrays import Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.errors import LenetError
from tf_lenet.runtime import Device

if TYPE_CHECKING:
    from tf_lenet.engine.interface import Engine

DEFAULT_ENGINE = "v1"


def check_engine(name: str) -> None:
    if name not in ("v1", "keras"):
        raise LenetError(f"The engine must be v1 or keras, not {name}.")


def make_engine(name: str, architecture: Architecture, weights: Arrays, device: Device) -> "Engine":
    check_engine(name)
    if name == "keras":
        from tf_lenet.twin.engine import KerasEngine

        return KerasEngine(architecture, weights, device)
    from tf_lenet.v1.engine import V1Engine

    return V1Engine(architecture, weights, device)
