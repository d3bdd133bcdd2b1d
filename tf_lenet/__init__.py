"""LeNet-5 in TensorFlow 1 style, with a Keras twin. Importing this does not import TensorFlow."""

from typing import TYPE_CHECKING

from tf_lenet.errors import LenetError
from tf_lenet.lazy import lazy_names

if TYPE_CHECKING:
    from tf_lenet import twin, v1
    from tf_lenet.loading import load
    from tf_lenet.model import Model
    from tf_lenet.runtime import configure
    from tf_lenet.training.sweep import sweep
    from tf_lenet.training.train import train

__version__ = "1.2.0"
__all__ = ["LenetError", "Model", "configure", "load", "sweep", "train", "twin", "v1"]
__getattr__ = lazy_names(
    __name__,
    {
        "Model": "model",
        "configure": "runtime",
        "load": "loading",
        "sweep": "training.sweep",
        "train": "training.train",
        "twin": "twin",
        "v1": "v1",
    },
)
