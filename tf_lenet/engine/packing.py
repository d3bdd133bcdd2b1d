"""A run's state as one vector, so that it leaves a GPU in one copy and not in dozens."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tf_lenet.arrays import Array, Arrays


def pack(state: Mapping[str, tf.Variable]) -> dict[str, tf.Tensor]:
    """All the floats under "packed". The step is a whole number, and stays apart."""
    floats = [tf.reshape(variable, [-1]) for name, variable in state.items() if name != "step"]
    step = {"step": tf.convert_to_tensor(state["step"])} if "step" in state else {}
    return {"packed": tf.concat(floats, 0)} | step


def unpack(fetched: Mapping[str, Array], state: Mapping[str, tf.Variable]) -> Arrays:
    """Copies of the values, in the shapes of `state`."""
    shapes = {name: tuple(variable.shape) for name, variable in state.items() if name != "step"}
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    parts = np.split(np.array(fetched["packed"]), ends[:-1])
    step = {"step": np.array(fetched["step"])} if "step" in fetched else {}
    return {
        name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)
    } | step
