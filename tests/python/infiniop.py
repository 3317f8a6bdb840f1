"""Runs the client's operators on NumPy arrays, on either device."""

import ctypes as c
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from helpers import needs_gpu, normal

from bench.client import Operator, Refusal, Tensor, call, describe, handle

BAD_PARAM, BAD_TYPE, BAD_SHAPE, BAD_STRIDES, NOT_ALLOCATED, SHORT_WORKSPACE, BAD_DEVICE = range(
    2, 9
)
CPU, GPU = 0, 1
both_devices = pytest.mark.parametrize("on", [CPU, pytest.param(GPU, marks=needs_gpu, id="cuda")])
u64 = c.c_uint64


def whole(array):
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def operate(name, *arguments, on=CPU, run=None):
    """Unless `run` lists them, the run's arguments are Create's arrays."""
    operator = Operator(name, *arguments, device=on)
    run = run or [each for each in arguments if isinstance(each, np.ndarray)]
    if on == CPU:
        return operator.bind(*run)()
    with ExitStack() as stack:

        def allocate(size):
            call("Allocate", handle(on), c.byref(memory := c.c_void_p()), u64(size))
            stack.callback(call, "Free", handle(on), memory)
            return memory

        copies = {}

        def address(array):
            buffer = whole(array)
            host, size = c.c_void_p(buffer.ctypes.data), u64(buffer.nbytes)
            if id(buffer) not in copies:
                copies[id(buffer)] = copy = allocate(buffer.nbytes)
                call("CopyToDevice", handle(on), copy, host, size, None)
                stack.callback(call, "CopyFromDevice", handle(on), host, copy, size, None)
            return c.c_void_p(copies[id(buffer)].value + array.ctypes.data - host.value)

        addresses = [address(each) if isinstance(each, np.ndarray) else each for each in run]
        operator.bind(*addresses, workspace=allocate(operator.workspace_size or 1))()


def refuses(status, words, name, *arguments, **options):
    """The message has those words, and no array changes."""
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    before = [each.tobytes() for each in arrays]
    with pytest.raises(Refusal, match=words) as refusal:
        operate(name, *arguments, **options)
    assert refusal.value.status == status
    assert [each.tobytes() for each in arrays] == before


def f32(*shape):
    return np.asarray(normal(*shape))


def exact(array):
    return torch.from_numpy(array.astype(np.float64))


def with_gaps(array):
    """The same values, inside a border of 77s."""
    room = np.full([size + 3 for size in array.shape], 77, array.dtype)
    view = room[(*(slice(1, size + 1) for size in array.shape), ...)]
    view[...] = array
    return view


def backwards(array):
    """The same values, with the axes in the opposite order in memory, each running backwards."""
    every_axis = (*[slice(None, None, -1)] * array.ndim, ...)
    return np.array(array[every_axis], order="F")[every_axis]


LAYOUTS = [np.array, with_gaps, backwards]


def assert_rounded(actual, expected, scale=0):
    """One rounding to the array's type, after f32 arithmetic on terms of the size `scale`."""
    unit = {"float16": 2**-11, "bfloat16": 2**-8}.get(actual.dtype.name, 0) + 1e-6
    tolerance = unit * expected.abs() + 2e-6 * scale + 6e-8
    assert actual.shape == expected.shape
    is_same = (exact(actual) == expected) | (exact(actual).isnan() & expected.isnan())
    error = (exact(actual) - expected).abs()
    assert (is_same | (error <= tolerance)).all(), error.max()


class Feed(c.Structure):
    _fields_ = (("name", c.c_char_p), ("tensor", c.POINTER(Tensor)), ("data", c.c_void_p))


def run_model(path, inputs):
    """Loads and runs a model through the C interface alone."""
    outputs, graph, session, no_limit = {}, c.c_void_p(), c.c_void_p(), u64(2**64 - 1)

    @c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_char_p, c.POINTER(Tensor))
    def allocate(_, name, tensor):
        kind = f"{'f' if tensor[0].dt.exponent else 'i'}{tensor[0].dt.size}"
        outputs[name.decode()] = array = np.empty(tensor[0].shape[: tensor[0].ndim], kind)
        return array.ctypes.data

    feeds = [Feed(name.encode(), describe(x), x.ctypes.data) for name, x in inputs.items()]
    with ExitStack() as stack:
        call("LoadOnnxFile", c.byref(graph), bytes(path), no_limit)
        stack.callback(call, "DestroyGraph", graph)
        call("CreateSession", handle(), c.byref(session), graph, no_limit)
        stack.callback(call, "DestroySession", session)
        call(
            "RunSession",
            session,
            (Feed * len(feeds))(*feeds),
            u64(len(feeds)),
            allocate,
            *[None] * 3,
        )
    return outputs
