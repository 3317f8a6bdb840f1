"""What only a GPU has, on arrays that need no framework."""

import ctypes
import pickle
import re

import numpy as np
import pytest
from helpers import FLOATS, assert_convolves, channels_last, from_gpu, needs_gpu, normal, to_gpu

import tilework as tw

pytestmark = needs_gpu


class Immutable:
    """An array like JAX's: it exports itself, and its namespace imports results."""

    def __init__(self, array):
        self.array = array
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __array_namespace__(self):
        return Immutable

    @staticmethod
    def from_dlpack(array):
        return Immutable(array)


def test_the_plan_and_the_list_of_devices():
    tw.clip(to_gpu(normal(5)), 0)
    assert tw.last_plan().startswith("clip, cuda")
    assert list(tw.devices())[:2] == ["cpu", "cuda:0"]


def test_results_are_of_the_kind_that_came():
    x = normal(4, 6).T
    y = tw.where([[True], [False]] * 3, Immutable(to_gpu(x)), 0)
    assert isinstance(y, Immutable)
    np.testing.assert_array_equal(from_gpu(y), np.where([[True], [False]] * 3, x, 0))
    with pytest.raises(ValueError, match="out is read-only"):
        tw.clip(y, 0, out=y)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
def test_negative_strides_that_were_divided_as_unsigned(dtype):
    x = (normal(4, 6) * 50).astype(dtype)[::-1, ::-2]
    exporter = Immutable(to_gpu(x))

    def export(**options):
        capsule = exporter.array.__dlpack__(**options)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        strides = ctypes.POINTER(ctypes.c_uint64).from_address(tensor + 32)
        for axis, stride in enumerate(x.strides):
            strides[axis] = stride % 2**64 // x.itemsize
        return capsule

    exporter.__dlpack__ = export
    np.testing.assert_array_equal(from_gpu(tw.clip(exporter, -9)), x.clip(-9))


def test_long_lists_are_moved_and_host_arrays_are_refused():
    x = to_gpu(np.arange(10))
    assert from_gpu(tw.gather(x, [3, -1] * 1000)).tolist() == [3, 9] * 1000
    with pytest.raises(ValueError, match="Gather: indices is on the CPU; expected it on cuda:0"):
        tw.gather(x, np.arange(3))
    with pytest.raises(ValueError, match="Clip: out is on the CPU; expected it on cuda:0"):
        tw.clip(x, 0, out=np.arange(10))


def test_bad_values_give_zeros_and_the_next_call_works():
    x, out = to_gpu(np.int32([7, 8, 9])), to_gpu(np.int32([5, 5, 5]))
    with pytest.raises(IndexError, match=r"^Gather: indices\[1\] is 3; expected it in \[-3, 3\)$"):
        tw.gather(x, [2, 3, -4], out=out)
    assert from_gpu(out).tolist() == [9, 0, 0]
    outs = (out, to_gpu(np.int32([5, 5, 5])), to_gpu(np.int32([5, 5, 5])))
    with pytest.raises(ValueError, match=r"^Coordinates1DTo2D: shape has W = 0"):
        tw.coordinates_1d_to_2d(x, [1, 1, 1, 0], out=outs)
    assert [from_gpu(each).tolist() for each in outs] == [[0, 0, 0]] * 3
    assert from_gpu(tw.gather(x, [1])).tolist() == [8]


def test_a_packed_filter_serves_both_devices_and_pickles_plain():
    x, filter, bias = normal(1, 16, 6, 6), normal(24, 16, 3, 3), normal(24)
    conv = tw.Conv2d(to_gpu(filter), to_gpu(bias))
    assert_convolves(from_gpu(conv(to_gpu(x))), x, filter, bias)
    assert_convolves(conv(x), x, filter, bias)
    assert pickle.dumps(conv) == pickle.dumps(tw.Conv2d(filter, bias))


def test_a_session_takes_arrays_of_its_gpu():
    g = tw.Graph()
    x, shape = g.input("x", "float32", None), g.input("shape", "int64", [2])
    g.output(
        "y",
        g.add("Reshape", x=g.add("Add", a=x, b=g.constant(to_gpu(np.float32([1])))), shape=shape),
    )
    session, values = tw.Session(g, "cuda"), normal(6)
    for sizes in ([2, 3], [3, 2]):
        y = session.run({"x": to_gpu(values), "shape": to_gpu(np.int64(sizes[::-1])[::-1])})["y"]
        np.testing.assert_array_equal(from_gpu(y), values.reshape(sizes) + 1)
    with pytest.raises(ValueError, match="x is on cuda:0; expected it on the CPU"):
        tw.Session(g).run({"x": to_gpu(values), "shape": [2, 3]})
    with pytest.raises(ValueError, match="device_id is 999"):
        tw.Session(g, "cuda:999")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", [np.asarray, channels_last])
@pytest.mark.parametrize(
    ("x", "filter", "stride", "plans"),
    [
        ((2, 40, 8, 9), (136, 40, 3, 3), 1, "gemm|wgmma"),
        ((3, 72, 8, 8), (40, 72, 1, 1), 1, "gemm|wgmma"),
        ((1, 600, 4, 4), (16, 600, 3, 3), 2, "split in"),
        ((1, 3, 21, 21), (32, 3, 7, 7), 2, "gathered|unfolded"),
        ((2, 24, 11, 9), (24, 1, 3, 3), 2, "direct depthwise"),
        ((2, 24, 11, 9), (24, 4, 3, 3), 1, "direct groups|bundles of 6"),
    ],
)
@pytest.mark.parametrize("algorithm", ["auto", "direct"])
def test_each_convolution_kernel(x, filter, stride, plans, layout, dtype, algorithm):
    x, filter, bias = (normal(*shape, dtype=dtype) for shape in (x, filter, filter[:1]))
    pads, groups = (filter.shape[2] // 2,) * 4, x.shape[1] // filter.shape[1]
    y = tw.conv2d(
        *map(to_gpu, (layout(x), filter, bias)), stride, pads, 1, groups, algorithm=algorithm
    )
    assert re.search(plans, tw.last_plan())
    assert algorithm == "auto" or "TF32" not in tw.last_plan()
    assert_convolves(from_gpu(y), x, filter, bias, strides=(stride,) * 2, pads=pads, groups=groups)
