"""A ctypes client that knows only the binary facts of the infiniop interface."""

import ctypes as c
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tilework as tw

# Symbols are looked up in the whole process, so that a preloaded library takes this one's place.
c.CDLL(str(Path(tw._native.__file__).parent / "lib/libtilework.so"), c.RTLD_GLOBAL)
_LIBRARY = c.CDLL(None)
_LIBRARY.infiniopGetLastError.restype = c.c_char_p

_TYPES = {
    "float16": (1, 2, 10, 5),
    "bfloat16": (1, 2, 7, 8),
    "float32": (1, 4, 23, 8),
    "float64": (1, 8, 52, 11),
    **{f"int{8 * size}": (1, size, 8 * size - 1, 0) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": (0, size, 8 * size, 0) for size in (1, 2, 4, 8)},
}
_BITS = {"packed": 8, "sign": 1, "size": 7, "mantissa": 8, "exponent": 8}


class DataLayout(c.Structure):
    _fields_ = tuple((name, c.c_ushort, bits) for name, bits in _BITS.items())


class Tensor(c.Structure):
    _fields_ = (
        ("dt", DataLayout),
        ("ndim", c.c_uint64),
        ("shape", c.POINTER(c.c_uint64)),
        ("strides", c.POINTER(c.c_int64)),
    )


class Refusal(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(_LIBRARY.infiniopGetLastError().decode())
        self.status = status


def call(name: str, *arguments: Any) -> None:
    if status := getattr(_LIBRARY, f"infiniop{name}")(*arguments):
        raise Refusal(status)


@functools.cache
def handle(device: int = 0) -> c.c_void_p:
    call("CreateHandle", c.byref(made := c.c_void_p()), device, 0)
    return made


def describe(array: np.ndarray) -> Any:
    strides = (c.c_int64 * array.ndim)(*(stride // array.itemsize for stride in array.strides))
    tensor, layout = c.POINTER(Tensor)(), DataLayout(1, *_TYPES[array.dtype.name])
    rank = c.c_uint64(array.ndim)
    call("CreateTensorDescriptor", c.byref(tensor), rank, array.ctypes.shape, strides, layout)
    return tensor


def _plain(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return (c.c_int64 * len(argument))(*argument)
    return c.c_float(argument) if isinstance(argument, float) else argument


class Operator:
    """Takes Create's arguments, with an array for a tensor and a tuple for 64-bit integers."""

    def __init__(self, name: str, *arguments: Any, device: int = 0) -> None:
        self.name, self.descriptor = name, c.c_void_p()
        given = [describe(a) if isinstance(a, np.ndarray) else _plain(a) for a in arguments]
        try:
            call(f"Create{name}Descriptor", handle(device), c.byref(self.descriptor), *given)
        finally:  # the descriptor must have copied all that it needs
            for each in given:
                if isinstance(each, c.Array):
                    c.memset(each, 0, c.sizeof(each))
                elif isinstance(each, c.POINTER(Tensor)):
                    for axis in range(each.contents.ndim):
                        each.contents.shape[axis] = each.contents.strides[axis] = 0
                    call("DestroyTensorDescriptor", each)
        self.workspace_size = None
        if hasattr(_LIBRARY, f"infiniopGet{name}WorkspaceSize"):
            call(f"Get{name}WorkspaceSize", self.descriptor, c.byref(size := c.c_uint64()))
            self.workspace_size = size.value

    def __del__(self) -> None:
        if self.descriptor:
            call(f"Destroy{self.name}Descriptor", self.descriptor)

    def bind(self, *arguments: Any, workspace: Any = None) -> Callable[[], None]:
        """The call on those arguments. On a GPU, they and the workspace are addresses."""
        if self.workspace_size is not None:
            if workspace is None and self.workspace_size:
                workspace = np.full(self.workspace_size, 255, np.uint8)
            arguments = workspace, c.c_uint64(self.workspace_size), *arguments
        given = [
            a.ctypes.data_as(c.c_void_p) if isinstance(a, np.ndarray) else _plain(a)
            for a in arguments
        ]
        return lambda: call(self.name, self.descriptor, *given, None)
