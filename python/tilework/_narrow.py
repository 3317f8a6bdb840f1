"""A model's types of 8 bits and fewer: ml_dtypes' outside, and a byte each within a session."""

from typing import Any

import ml_dtypes
import numpy as np

from tilework._typing import Array

_NAMES = (
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4"),
    *("float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2"),
)
TYPES = {number: np.dtype(getattr(ml_dtypes, name)) for number, name in enumerate(_NAMES, 17)}


def to_bytes(name: str, given: Array, dtype: np.dtype[Any]) -> Array:
    array = np.asarray(given, None if hasattr(given, "dtype") else dtype)
    if array.dtype != dtype:
        raise TypeError(f"Session: input {name!r} has type {array.dtype}; expected {dtype}")
    if "float" in dtype.name:
        return array.view(np.uint8)
    return array.astype(np.uint8 if dtype.name.startswith("u") else np.int8)


def from_bytes(held: Array, dtype: np.dtype[Any]) -> Array:
    array = np.asarray(held)
    return array.view(dtype) if "float" in dtype.name else array.astype(dtype)
