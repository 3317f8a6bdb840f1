"""What the layers that own their weights share: their text and their pickles."""

from typing import Any, ClassVar

import numpy as np

from tilework import _native
from tilework._arguments import dtype_named


class Layer:
    _NATIVE: ClassVar[str]  # the class in the native module
    _WEIGHT: ClassVar[str]  # the argument's name
    _PICKLE_FORMAT: ClassVar[int]
    _packed: _native.PackedConv2D | _native.PackedLinear

    def __repr__(self) -> str:
        arguments = self._packed.arguments()
        weight, bias = arguments.pop(self._WEIGHT), arguments.pop("bias")
        rest = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        shown = f"{self._WEIGHT}={weight.dtype}{list(weight.shape)}"
        return f"{type(self).__name__}({shown}, bias={bias is not None}, {rest})"

    # Only built-in values are stored, so that a pickle depends on no version of NumPy either.
    def __getstate__(self) -> dict[str, Any]:
        arguments = self._packed.arguments()
        for name in (self._WEIGHT, "bias"):
            if (array := arguments[name]) is not None:
                arguments[name] = (array.dtype.name, array.shape, array.tobytes())
        extra = {name: value for name, value in vars(self).items() if name != "_packed"}
        return {"format": self._PICKLE_FORMAT, "arguments": arguments, "attributes": extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > self._PICKLE_FORMAT:
            raise ValueError(
                f"{type(self).__name__}: the pickle has format {state['format']}, "
                f"from a later Tilework; expected at most {self._PICKLE_FORMAT}"
            )
        arguments = dict(state["arguments"])
        for name in (self._WEIGHT, "bias"):
            if arguments[name] is not None:
                dtype, shape, data = arguments[name]
                arguments[name] = np.frombuffer(data, dtype_named(dtype)).reshape(shape)
        self._packed = getattr(_native, self._NATIVE)(*arguments.values())
        vars(self).update(state["attributes"])
