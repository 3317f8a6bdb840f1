"""A client of libinfiniop.so that knows only the interface's binary facts."""

import ctypes as c

import numpy as np
import pytest
from helpers import ROOT

LIBRARY = ROOT / "build/test/src/libinfiniop.so"
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="needs the build of `make test-cpp`")


class DataLayout(c.Structure):
    _fields_ = tuple(
        (name, c.c_ushort, bits)
        for name, bits in {"packed": 8, "sign": 1, "size": 7, "mantissa": 8, "exponent": 8}.items()
    )


class Tensor(c.Structure):
    _fields_ = (
        ("dt", DataLayout),
        ("ndim", c.c_uint64),
        ("shape", c.POINTER(c.c_uint64)),
        ("strides", c.POINTER(c.c_int64)),
    )


TYPES = {
    "float16": (1, 2, 10, 5),
    "float32": (1, 4, 23, 8),
    "int8": (1, 1, 7, 0),
    "int64": (1, 8, 63, 0),
    "uint8": (0, 1, 8, 0),
}


def call(name, *arguments):
    return getattr(c.CDLL(str(LIBRARY)), f"infiniop{name}")(*arguments)


def operate(op, arrays, *attributes, short_by=0):
    """Creates and runs an operator, and gives the first status that is not success."""
    handle, desc, size = c.c_void_p(), c.c_void_p(), c.c_uint64()
    assert call("CreateHandle", c.byref(handle), 0, 0) == 0
    tensors = [c.POINTER(Tensor)() for _ in arrays]
    for tensor, array in zip(tensors, arrays, strict=True):
        strides = (c.c_int64 * array.ndim)(*(stride // array.itemsize for stride in array.strides))
        layout = DataLayout(1, *TYPES[array.dtype.name])
        assert (
            call(
                "CreateTensorDescriptor",
                c.byref(tensor),
                c.c_uint64(array.ndim),
                array.ctypes.shape,
                strides,
                layout,
            )
            == 0
        )
    status = call(f"Create{op}Descriptor", handle, c.byref(desc), *tensors, *attributes)
    for tensor in tensors:
        for axis in range(tensor.contents.ndim):
            tensor.contents.shape[axis] = tensor.contents.strides[axis] = 0
        assert call("DestroyTensorDescriptor", tensor) == 0
    if status == 0:
        workspace = ()
        if op.startswith("Reduce"):
            assert call(f"Get{op}WorkspaceSize", desc, c.byref(size)) == 0
            workspace = (
                c.create_string_buffer(size.value) if size.value else None,
                c.c_uint64(size.value - short_by),
            )
        status = call(
            op, desc, *workspace, *(c.c_void_p(array.ctypes.data) for array in arrays), None
        )
        assert call(f"Destroy{op}Descriptor", desc) == 0
    assert call("DestroyHandle", handle) == 0
    return status


def axes(*values):
    return (c.c_int * len(values))(*values), len(values)


@pytest.mark.parametrize(
    ("dtype", "expected"), [(np.float16, [-1.5, 0, 2.5]), (np.int8, [-1, 0, 2])]
)
def test_clip_in_place_takes_max_first(dtype, expected):
    x = np.array([-5, 0, 5], dtype)
    assert operate("Clip", [x, x], c.c_float(2.5), c.c_float(-1.5)) == 0
    assert x.tolist() == expected


def test_where_in_place_with_a_broadcast():
    x, y = np.float32([1, 2, 3]), np.broadcast_to(np.float32(9), 3)
    assert operate("Where", [x, x, y, np.uint8([7, 0, 1])]) == 0
    assert x.tolist() == [1, 9, 3]


def test_gather():
    dst = np.zeros((2, 2), np.float32)
    assert operate("Gather", [dst, np.float32([[1, 2, 3], [4, 5, 6]]), np.int64([-1, 0])], 1) == 0
    assert dst.tolist() == [[3, 1], [6, 4]]


@pytest.mark.parametrize("kind", ["Max", "Min", "Mean", "Sum"])
def test_reductions(kind):
    x, reference = np.arange(24, dtype=np.float32).reshape(2, 3, 4), getattr(np, kind.lower())
    for shape, attributes, expected in (
        ((1, 3, 1), (*axes(0, -1), 1), reference(x, (0, 2))),
        ((), (None, 0, 0), reference(x)),
        ((1,), (None, 0, 0), reference(x)),
    ):
        dst = np.zeros(shape, np.float32)
        assert operate(f"Reduce{kind}", [dst, x], *attributes) == 0
        assert (dst.ravel() == expected).all()


def test_each_status():
    x, dst, bounds = np.ones(4, np.float32), np.zeros(4, np.float32), (c.c_float(1), c.c_float(0))
    assert operate("Gather", [dst, x, np.int64([0, 1, 2, 4])], 0) == 2
    assert operate("Gather", [dst, dst, np.int64([0, 1, 2, 3])], 0) == 2
    assert operate("ReduceSum", [dst[:1], x], *axes(1), 1) == 2
    assert operate("ReduceSum", [dst[:1], x], None, 1, 1) == 2
    assert operate("Clip", [dst[1:], dst[:-1]], *bounds) == 2
    assert operate("Clip", [np.int8(dst), np.int8(x)], c.c_float(np.nan), bounds[1]) == 2
    assert operate("Clip", [dst, np.float16(x)], *bounds) == 3
    assert operate("Where", [dst, x, x[:1], np.uint8(x)]) == 4
    assert operate("Clip", [np.broadcast_to(dst[0], 4), x], *bounds) == 5
    assert call("CreateHandle", None, 0, 0) == 6
    assert operate("ReduceMax", [dst[:1], np.ones(10**6, np.float32)], None, 0, 1, short_by=1) == 7
    assert call("CreateHandle", c.byref(c.c_void_p()), 3, 0) == 8
    assert not dst.any()
