"""What the native module asks of CuPy, once it has seen one of its arrays."""

import math
import sys
from typing import Any

import ml_dtypes
import numpy as np


def current_stream(device: int) -> int:
    stream: int = sys.modules["cupy"].cuda.get_current_stream(device).ptr
    return stream


def empty(device: int, name: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """A dense array, whose `strides` count elements."""
    cupy = sys.modules["cupy"]
    dtype = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    with cupy.cuda.Device(device):
        memory = cupy.cuda.alloc(math.prod(shape) * dtype.itemsize)
        return cupy.ndarray(shape, dtype, memory, tuple(s * dtype.itemsize for s in strides))
