"""Fast, small tensor operators. NumPy and PyTorch arrays go in without a copy."""

from tilework import _native, precision
from tilework._conv2d import Conv2d, conv2d
from tilework._runtime import get_num_threads, instruction_set, last_plan, set_num_threads

__version__: str = _native.version()

__all__ = [
    "Conv2d",
    "conv2d",
    "get_num_threads",
    "instruction_set",
    "last_plan",
    "precision",
    "set_num_threads",
]
