"""Clip, Where, Gather and the reductions, through the ctypes client."""

import ctypes as c

import numpy as np
import pytest
from infiniop import operate

from bench.client import Operator, Refusal, call


def axes(*values):
    return (c.c_int * len(values))(*values), len(values)


@pytest.mark.parametrize(
    ("dtype", "expected"), [(np.float16, [-1.5, 0, 2.5]), (np.int8, [-1, 0, 2])]
)
def test_clip_in_place_takes_max_first(dtype, expected):
    x = np.array([-5, 0, 5], dtype)
    operate("Clip", x, x, c.c_float(2.5), c.c_float(-1.5))
    assert x.tolist() == expected


def test_where_in_place_with_a_broadcast():
    x, y = np.float32([1, 2, 3]), np.broadcast_to(np.float32(9), 3)
    operate("Where", x, x, y, np.uint8([7, 0, 1]))
    assert x.tolist() == [1, 9, 3]


def test_gather():
    dst = np.zeros((2, 2), np.float32)
    operate("Gather", dst, np.float32([[1, 2, 3], [4, 5, 6]]), np.int64([-1, 0]), 1)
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
        operate(f"Reduce{kind}", dst, x, *attributes)
        assert (dst.ravel() == expected).all()


def status_of(function, *arguments):
    with pytest.raises(Refusal) as refusal:
        function(*arguments)
    return refusal.value.status


def test_each_status():
    x, dst = np.ones(4, np.float32), np.zeros(4, np.float32)
    assert status_of(operate, "Gather", dst, x, np.int64([0, 1, 2, 4]), 0) == 2
    assert status_of(operate, "Gather", dst, dst, np.int64([0, 1, 2, 3]), 0) == 2
    assert status_of(operate, "ReduceSum", dst[:1], x, *axes(1), 1) == 2
    assert status_of(operate, "ReduceSum", dst[:1], x, None, 1, 1) == 2
    assert status_of(operate, "Clip", dst[1:], dst[:-1], 1.0, 0.0) == 2
    assert status_of(operate, "Clip", np.int8(dst), np.int8(x), np.nan, 0.0) == 2
    assert status_of(operate, "Clip", dst, np.float16(x), 1.0, 0.0) == 3
    assert status_of(operate, "Where", dst, x, x[:1], np.uint8(x)) == 4
    assert status_of(operate, "Clip", np.broadcast_to(dst[0], 4), x, 1.0, 0.0) == 5
    assert status_of(call, "CreateHandle", None, 0, 0) == 6
    arrays = dst[:1], np.ones(10**6, np.float32)
    reduction = Operator("ReduceMax", *arrays, None, 0, 1)
    reduction.workspace_size -= 1
    assert status_of(reduction.bind(*arrays)) == 7
    assert status_of(call, "CreateHandle", c.byref(c.c_void_p()), 3, 0) == 8
    assert not dst.any()
