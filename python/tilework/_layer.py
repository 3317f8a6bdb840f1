"""What the layers that own their weights share: their text and their pickles."""

from typing import Any, ClassVar, Protocol

import numpy as np

from tilework._arguments import dtype_named
from tilework._typing import Array

_ARRAYS = ("filter", "weight", "codes", "scales", "bias")


class Packed(Protocol):
    def call(self, x: Array, residual: Array | None, out: Array | None, /) -> Array: ...
    def arguments(self) -> dict[str, Any]: ...


class Layer:
    _NEWEST_FORMAT: ClassVar[int]  # of its pickles
    _packed: Packed

    def _restore(self, format: int, arguments: dict[str, Any]) -> Packed:
        raise NotImplementedError

    def _format(self) -> int:
        return 1

    def __repr__(self) -> str:
        def shown(name: str, value: Any) -> str:
            if name == "bias":
                return str(value is not None)
            return f"{value.dtype}{list(value.shape)}" if name in _ARRAYS else repr(value)

        each = (f"{name}={shown(name, value)}" for name, value in self._packed.arguments().items())
        return f"{type(self).__name__}({', '.join(each)})"

    # Only built-in values are stored, so that a pickle depends on no version of NumPy either.
    def __getstate__(self) -> dict[str, Any]:
        arguments = self._packed.arguments()
        for name in _ARRAYS:
            if (array := arguments.get(name)) is not None:
                arguments[name] = (array.dtype.name, array.shape, array.tobytes())
        extra = {name: value for name, value in vars(self).items() if name != "_packed"}
        return {"format": self._format(), "arguments": arguments, "attributes": extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > self._NEWEST_FORMAT:
            raise ValueError(
                f"{type(self).__name__}: the pickle has format {state['format']}, "
                f"from a later Tilework; expected at most {self._NEWEST_FORMAT}"
            )
        arguments = dict(state["arguments"])
        for name in _ARRAYS:
            if arguments.get(name) is not None:
                dtype, shape, data = arguments[name]
                arguments[name] = np.frombuffer(data, dtype_named(dtype)).reshape(shape)
        self._packed = self._restore(state["format"], arguments)
        vars(self).update(state["attributes"])
