"""The CPU and GPUs: which one to use, whether a card works, and keeping its arithmetic exact."""

from typing import Literal

Device = Literal["cpu", "gpu"]
