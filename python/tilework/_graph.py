"""Graphs of operators, built by name."""

import array
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilework import _arguments, _narrow, _native
from tilework._typing import Array


@dataclass(frozen=True)
class TensorType:
    """What is known before a run. None stands for any size or, as the shape, for any rank.

    A model's input or output may also be a list of such tensors, or be allowed to be None.
    """

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    is_sequence: bool = field(default=False, kw_only=True)
    is_optional: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if n is None else n for n in self.shape]
        text = f"{self.dtype}[{', '.join(map(str, sizes))}]"
        text = f"sequence of {text}" if self.is_sequence else text
        return f"optional {text}" if self.is_optional else text


@dataclass(frozen=True, eq=False, repr=False)
class Value(TensorType):
    """A tensor within a graph."""

    _owner: _native.Graph
    _id: int

    def __repr__(self) -> str:
        return f"Value({self})"


class Graph:
    """Inputs, nodes and outputs. Each node is checked as it is added; `Session` runs the whole."""

    def __init__(self) -> None:
        self._native = _native.Graph()

    def input(self, name: str, dtype: object, shape: Sequence[int | None] | None = None) -> Value:
        """An input of any rank if `shape` is None. A size of None is any size."""
        sizes = None if shape is None else [-1 if size is None else size for size in shape]
        return self._value(self._native.input(name, _type_name(dtype), sizes))

    def constant(self, data: Array, *, copy: bool = True) -> Value:
        """A copy of an array, or without `copy` the array's own memory.

        The graph and its sessions then keep the array alive, and never write to it. After a change
        to its values, make a new session. An array that has gaps, or is on a GPU, is still copied.
        """
        return self._value(self._native.constant(data, bool(copy)))

    def add(
        self, op: str, /, *, name: str | None = None, output: str | None = None, **arguments: object
    ) -> Any:
        """Adds a node, and returns its output, or a tuple if it has several.

        Each keyword is an input or an attribute. An input is a `Value`, or else an array, a number
        or a list of numbers, which becomes a constant. None leaves the argument out. `output`
        names the one output to return.
        """
        given = [(key, *self._encode(key, value)) for key, value in _arguments.given(arguments)]
        index = None if output is None else _native.find_output(op, output)
        outputs = tuple(map(self._value, self._native.node(op, name, given)))
        if index is not None:
            return outputs[index]
        return outputs if len(outputs) > 1 else outputs[0]

    def output(self, name: str, value: Value) -> None:
        self._native.output(name, self._id_of("the output", value))

    def _terminals(self, *, outputs: bool) -> dict[str, TensorType]:
        types = {}
        for index, (name, id, _) in enumerate(self._native.terminals(outputs)):
            value, narrow = self._value(id), self._native.narrow_type(outputs, index)
            is_optional, is_sequence = map(bool, divmod(self._native.kind_of(id), 2))
            types[name.decode()] = TensorType(
                _narrow.TYPES[narrow] if narrow else value.dtype,
                value.shape,
                is_sequence=is_sequence,
                is_optional=is_optional,
            )
        return types

    def _value(self, id: int) -> Value:
        dtype, sizes = self._native.type_of(id)
        shape = None if sizes is None else tuple(None if size < 0 else size for size in sizes)
        return Value(_arguments.dtype_named(dtype), shape, self._native, id)

    def _id_of(self, key: str, value: object) -> int:
        if not isinstance(value, Value):
            raise TypeError(f"Graph: {key} is {reprlib.repr(value)}; expected a value of the graph")
        if value._owner is not self._native:
            raise ValueError(f"Graph: {key} is a value of another graph")
        return value._id

    def _encode(self, key: str, given: Any) -> tuple[int, bytes | str]:
        if encoded := _arguments.encode("Graph", key, given):
            return encoded
        values = [
            self.constant(item)
            if hasattr(item, "__array__") or hasattr(item, "__dlpack__")
            else item
            for item in _arguments.items_of(given)
        ]
        ids = [self._id_of(key, value) for value in values]
        return _arguments.Kind.VALUES, array.array("Q", ids).tobytes()


def _type_name(dtype: Any) -> str:
    if dtype is None:
        raise TypeError("Graph: dtype is None; expected a float, integer or bool type")
    name = str(dtype)
    return name.removeprefix("torch.") if name.startswith("torch.") else np.dtype(dtype).name
