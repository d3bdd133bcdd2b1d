"""An engine by name. Only the one asked for is imported."""

from tf_lenet import twin, v1
from tf_lenet.arrays import Arrays
from tf_lenet.descriptions.architecture import Architecture
from tf_lenet.devices import Device
from tf_lenet.engine.interface import Engine
from tf_lenet.errors import LenetError

DEFAULT_ENGINE = "v1"


def check_engine(name: str) -> None:
    if name not in ("v1", "keras"):
        raise LenetError(f"The engine must be v1 or keras, not {name}.")


def make_engine(name: str, architecture: Architecture, weights: Arrays, device: Device) -> Engine:
    check_engine(name)
    kind = twin.KerasEngine if name == "keras" else v1.V1Engine
    return kind(architecture, weights, device)
