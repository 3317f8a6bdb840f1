"""The operators of graph mode by name: their prototypes, and calls without a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilework import _arguments, _native
from tilework._arguments import Kind
from tilework._typing import Array


@dataclass(frozen=True)
class Port:
    """An input or an output. A variadic one stands for any number of tensors."""

    name: str
    dtypes: tuple[np.dtype[Any], ...]
    optional: bool
    variadic: bool


@dataclass(frozen=True)
class Prototype:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: dict[str, object]  # with their defaults; None where one must be given
    on_cuda: bool


def operators() -> dict[str, Prototype]:
    """Every operator that `Graph.add` and `call` take."""
    return {
        name: Prototype(
            _ports(inputs),
            _ports(outputs),
            {key: _default(kind, text) for key, kind, text in attributes},
            on_cuda,
        )
        for name, inputs, outputs, attributes, on_cuda in sorted(_native.operators())
    }


def call(op: str, /, *, check: bool = True, **arguments: object) -> Any:
    """Runs one operator, and returns its output, or a tuple if it has several.

    The keywords are those of `Graph.add`, with arrays in the place of values. On a GPU it waits, to
    raise an error for a bad index, unless `check` is false.
    """
    arrays: list[tuple[str, Any]] = []
    others = []
    for key, value in _arguments.given(arguments):
        if encoded := _arguments.encode("Call", key, value):
            others.append((key, *encoded))
        else:
            arrays += ((key, item) for item in _arguments.items_of(value))
    outputs = tuple(array for _, array in _native.call(op, arrays, others, check, None))
    return outputs if len(outputs) > 1 else outputs[0]


def call_into(
    op: str, arrays: Mapping[str, Array], out: Array | None, **attributes: object
) -> Array:
    """For the named functions: an operator of one output, whose arrays may be lists too."""
    encoded = []
    for key, value in _arguments.given(attributes):
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        if (argument := _arguments.encode(op, key, plain)) is None:
            raise TypeError(
                f"{op}: {key} is a {type(value).__name__}; expected numbers or a string"
            )
        encoded.append((key, *argument))
    ((_, result),) = _native.call(op, list(_arguments.given(arrays)), encoded, True, out)
    return result


def _ports(ports: list[tuple[str, list[str], bool, bool]]) -> tuple[Port, ...]:
    return tuple(
        Port(name, tuple(map(_arguments.dtype_named, types)), optional, variadic)
        for name, types, optional, variadic in ports
    )


def _default(kind: int, text: str | None) -> object:
    if text is None or kind == Kind.STRING:
        return text
    items = tuple(map(int if kind in (Kind.INTEGER, Kind.INTEGERS) else float, text.split()))
    return items if kind in (Kind.INTEGERS, Kind.NUMBERS) else items[0]
