"""The keyword arguments of a node or a call by name, in the C ABI's terms."""

import array
import enum
import numbers
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np


class Kind(enum.IntEnum):
    """Of an infiniopArgument_t."""

    VALUES, INTEGER, INTEGERS, NUMBER, NUMBERS, STRING = range(6)


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def given(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Leaves out None, and takes an activation as `conv2d` does."""
    for key, value in arguments.items():
        if key == "activation" and isinstance(value, tuple | list) and len(value) == 2:
            first, second = value
            if isinstance(first, str):
                yield from ((key, first), ("slope", second))
            else:
                yield (
                    key,
                    (-np.inf if first is None else first, np.inf if second is None else second),
                )
        elif value is not None:
            yield key, value


def items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def encode(owner: str, key: str, value: Any) -> tuple[int, bytes | str] | None:
    """The kind and the data of a string or of numbers; None for anything else."""
    if isinstance(value, str):
        return Kind.STRING, value
    many, items = isinstance(value, list | tuple), items_of(value)
    try:
        if all(isinstance(item, numbers.Integral) for item in items):
            return Kind.INTEGERS if many else Kind.INTEGER, array.array("q", items).tobytes()
        if all(isinstance(item, numbers.Real) for item in items):
            return Kind.NUMBERS if many else Kind.NUMBER, array.array("d", items).tobytes()
    except OverflowError:
        raise ValueError(
            f"{owner}: {key} is {reprlib.repr(value)}; expected numbers that fit 64 bits"
        ) from None
    return None
