"""ONNX Runtime's `OrtValue` and `IOBinding`, for the host's memory."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tilework._arguments import dtype_named

if TYPE_CHECKING:
    from tilework.onnx._inference import InferenceSession

# By ONNX's numbers.
_ELEMENT_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}
# Where ONNX's differ from NumPy's by more than an underscore.
_TYPE_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}


def tensor_type(dtype: str) -> str:
    return f"tensor({_TYPE_NAMES.get(dtype, dtype).replace('_', '')})"


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    is_number = isinstance(element_type, int)
    name = _ELEMENT_TYPES.get(element_type) if is_number else np.dtype(element_type).name
    if name is None or name not in _ELEMENT_TYPES.values():
        raise TypeError(f"the element type is {element_type!r}; expected a float, integer or bool")
    return dtype_named(name)


def _require_host(device_type: str) -> None:
    if device_type != "cpu":
        raise ValueError(f"device_type is {device_type!r}; expected 'cpu'")


def _at_address(address: int, element_type: Any, shape: Sequence[int]) -> "OrtValue":
    dtype = _dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size > 0 and not address:
        raise ValueError(f"buffer_ptr is {address!r}; expected the address of {size} bytes")
    memory = (ctypes.c_byte * size).from_address(address) if size else bytearray()
    return OrtValue(np.ndarray(tuple(shape), dtype, memoryview(memory)))


class OrtValue:
    """A tensor. It shares the memory of a contiguous array that it is made from."""

    def __init__(self, array: NDArray[Any], /) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _require_host(device_type)
        array = np.asarray(numpy_obj, order="C")
        _dtype_of(array.dtype)
        return cls(array)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _require_host(device_type)
        return cls(np.zeros(tuple(shape), _dtype_of(element_type)))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def update_inplace(self, np_arr: NDArray[Any]) -> None:
        array = self._array
        if np_arr.dtype != array.dtype or np_arr.size != array.size:
            raise ValueError(
                f"the array is {np_arr.dtype}{list(np_arr.shape)}; "
                f"expected {array.dtype}{list(array.shape)}"
            )
        array[...] = np_arr.reshape(array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return tensor_type(self._array.dtype.name)

    def element_type(self) -> int:
        return next(n for n, name in _ELEMENT_TYPES.items() if name == self._array.dtype.name)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True


def array_of(value: object) -> Any:
    return value.numpy() if isinstance(value, OrtValue) else value


class IOBinding:
    """Where a run finds its inputs and leaves its outputs. Only bound outputs are computed."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue | None] = {}  # None for the run to allocate
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue.ortvalue_from_numpy(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The caller keeps the memory alive."""
        _require_host(device_type)
        self._inputs[name] = _at_address(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run allocates the output."""
        _require_host(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise ValueError("buffer_ptr is given alone; expected element_type and shape too")
        else:
            self._outputs[name] = _at_address(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """Of the latest run, in the order that they were bound."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [each.numpy().copy() for each in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """The host's memory needs no waiting for."""

    def synchronize_outputs(self) -> None:
        """The host's memory needs no waiting for."""
