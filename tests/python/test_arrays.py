"""How arrays go in and come out, whatever the operator."""

import threading
import time

import numpy as np
import pytest
import torch
from helpers import FLOATS, assert_convolves, normal, python, to_torch

import tilework as tw
from tilework import _native

X, FILTER = normal(2, 4, 6, 6), normal(4, 4, 3, 3)
PADS = {"pads": (1, 1, 1, 1)}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_tensors_come_back_as_tensors(dtype, layout):
    x, filter = X.astype(dtype), FILTER.astype(dtype)
    tensor = to_torch(x).contiguous(memory_format=layout)
    y = tw.conv2d(tensor, filter)
    assert y.dtype == tensor.dtype
    assert y.is_contiguous(memory_format=layout)
    assert_convolves(y, x, filter)


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


VIEWS = {
    "reversed": lambda x: x[::-1, :, ::-1],
    "transposed": lambda x: x.transpose(0, 1, 3, 2),
    "big-endian": lambda x: x.astype(">f4"),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_numpy_array_goes_in_and_out(view):
    x, out = view(X), view(np.zeros_like(X))
    assert tw.conv2d(x, FILTER, **PADS, out=out) is out
    assert_convolves(out.astype(np.float32), x, FILTER, **PADS)


def misaligned_tensor(array, offset):
    memory = bytearray(bytes(offset) + array.tobytes())
    dtype = to_torch(array).dtype
    tensor = torch.frombuffer(memory, dtype=dtype, offset=offset).view(array.shape)
    assert tensor.data_ptr() % tensor.itemsize
    return tensor


@pytest.mark.parametrize("dtype", FLOATS)
def test_misaligned_tensors_go_in_and_out(dtype):
    x, filter = X.astype(dtype), FILTER.astype(dtype)
    given = misaligned_tensor(x, 1).mT[:, :, 1::2], misaligned_tensor(filter, 3)
    view = x.transpose(0, 1, 3, 2)[:, :, 1::2]
    out = misaligned_tensor(np.zeros_like(view), 1)
    assert tw.conv2d(*given, **PADS, out=out) is out
    for y in (out, tw.conv2d(*given, **PADS), tw.Conv2d(given[1], **PADS)(given[0])):
        assert_convolves(y, view, filter, **PADS)


def test_a_session_takes_misaligned_tensors():
    x, weight = normal(2, 300, 700), normal(300, 700)
    graph = tw.Graph()
    constant = graph.constant(misaligned_tensor(weight, 2), copy=False)
    graph.output("y", graph.add("Sub", a=graph.input("x", "float32", x.shape), b=constant))
    session, tensor = tw.Session(graph), misaligned_tensor(x, 3)
    np.testing.assert_array_equal(session.run({"x": tensor})["y"], x - weight)
    tensor.neg_()
    np.testing.assert_array_equal(session.run({"x": tensor})["y"], -x - weight)


def test_read_only_and_broadcast_inputs():
    x = np.broadcast_to(X[:1, :, :1], X.shape)
    assert_convolves(tw.conv2d(x, FILTER), x, FILTER)


def test_a_lazily_negated_tensor():
    x = torch.complex(to_torch(X), to_torch(X)).conj().imag
    assert x.is_neg()
    assert_convolves(tw.conv2d(x, FILTER), -X, FILTER)


@pytest.mark.parametrize("convert", [np.asarray, to_torch])
def test_out_may_overlap_an_input(convert):
    x = convert(X.copy())
    assert tw.conv2d(x, FILTER, **PADS, out=x) is x
    assert_convolves(x, X, FILTER, **PADS)


def test_autograd_sees_a_write_through_out():
    out = torch.zeros(2, 4, 4, 4)
    loss = (torch.ones(1, requires_grad=True) * out).sum()
    tw.conv2d(X, FILTER, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        ([], TypeError, r"out is \[\]; expected a NumPy array, a PyTorch tensor or"),
        (np.broadcast_to(np.float32(0), (2, 4, 4, 4)), ValueError, "out is read-only"),
        (torch.zeros(1).expand(2, 4, 4, 4), ValueError, "does not overlap itself"),
        (np.zeros((2, 4, 4, 4)), TypeError, "y has type f64; expected f32"),
        (X, ValueError, r"y has shape \[2, 4, 6, 6\]; expected \[2, 4, 4, 4\]"),
    ],
)
def test_bad_out(out, error, message):
    with pytest.raises(error, match=message):
        tw.conv2d(X, FILTER, out=out)


def test_a_gradient_is_never_dropped_silently():
    weight = torch.nn.Parameter(to_torch(FILTER))
    assert tw.conv2d(X, weight).requires_grad
    with torch.no_grad():
        assert_convolves(tw.conv2d(X, weight), X, FILTER)
    assert_convolves(tw.Conv2d(weight)(X), X, FILTER)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (
            torch.empty(X.shape, device="meta"),
            ValueError,
            "on meta; expected a strided one on the CPU",
        ),
        (to_torch(X).to_sparse(), ValueError, "x is a torch.sparse_coo tensor"),
        (to_torch(X).to(torch.complex64), TypeError, "x has type torch.complex64"),
        (np.zeros((1,) * 17, np.float32), ValueError, "x has rank 17; expected at most 16"),
    ],
    ids=["meta", "sparse", "complex", "rank"],
)
def test_unsupported_arrays(x, error, message):
    with pytest.raises(error, match=message):
        tw.conv2d(x, FILTER)


def test_other_frameworks_get_their_own_arrays_back():
    class Foreign:
        def __init__(self, values):
            self.values = values

        asarray = classmethod(lambda cls, values: cls(values))

        def __array_namespace__(self):
            return Foreign

        def __dlpack_device__(self):
            return 1, 0

        def __array__(self, dtype=None, copy=None):
            return self.values

    assert_convolves(tw.conv2d(Foreign(X), FILTER).values, X, FILTER)


class Exporter:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class EarlyExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize("kind", [Exporter, EarlyExporter])
def test_an_array_with_only_dlpack(kind):
    x = X[::-1, :, 1:]
    assert_convolves(tw.conv2d(kind(x), kind(FILTER)), x, FILTER)
    assert_convolves(tw.Conv2d(kind(FILTER))(x), x, FILTER)
    halves = kind(torch.tensor([-1.5, 0.25, 3], dtype=torch.bfloat16))
    y = tw.where([True, False, True], halves, 7)
    assert (y.dtype.name, y.tolist()) == ("bfloat16", [-1.5, 7, 3])
    g = tw.Graph()
    g.output("y", g.add("Sub", a=g.input("x", np.float32), b=kind(X[0, 0, 0])))
    np.testing.assert_array_equal(tw.Session(g).run({"x": kind(x)})["y"], x - X[0, 0, 0])


def test_a_read_only_array_through_dlpack():
    x = np.broadcast_to(X[:1], X.shape)
    np.testing.assert_array_equal(tw.clip(Exporter(x), 0), x.clip(0))


def session_of(x):
    g = tw.Graph()
    g.output("y", g.add("Abs", x=g.input("x", np.float32)))
    return tw.Session(g).run({"x": x})["y"]


def as_constant(x):
    g = tw.Graph()
    g.output("y", g.add("Abs", x=g.constant(x)))
    return tw.Session(g).run({})["y"]


READERS = {
    "function": lambda x: tw.clip(x, 0, 1),
    "by name": lambda x: tw.call("Abs", x=x),
    "session": session_of,
    "constant": as_constant,
    "weight": lambda x: tw.Linear(x)(np.ones((2, 2), np.float32)),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("offset", [0, 1, 2**40])
def test_a_zero_tensor_has_no_memory_and_is_zeros(read, offset):
    x = torch._efficientzerotensor(offset + 2, 2)[offset:]
    assert read(x).tolist() == [[0, 0], [0, 0]]


@pytest.mark.filterwarnings("ignore:Accessing the data pointer of FakeTensor")
@pytest.mark.parametrize("offset", [0, 1])
def test_other_tensors_without_memory_are_refused(offset):
    freed = torch.ones(offset + 2, 2)[offset:]
    freed.untyped_storage().resize_(0)
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(offset + 2, 2)[offset:]
    for x in (freed, fake):
        with pytest.raises(ValueError, match="out has no memory of its own"):
            tw.clip(torch.ones(2, 2), 0, 1, out=x)
    for read in READERS.values():
        with pytest.raises(ValueError, match="has no memory of its own"):
            read(freed)
    assert tw.clip(torch.ones(3)[3:], 0, 1).shape == (0,)


def test_pytorch_without_the_exchange_api():
    code = """
import torch, tilework as tw
torch.Tensor.__dlpack_c_exchange_api__ = None
x = torch.nn.Parameter(torch.ones(1, 1, 2, 2, dtype=torch.bfloat16))
with torch.no_grad():
    print(tw.conv2d(x, x))
"""
    assert "tensor([[[[4.]]]], dtype=torch.bfloat16)" in python(code)


def test_pytorch_is_not_imported():
    code = (
        "import sys, tilework as tw; tw.conv2d([[[[1]]]], [[[[1]]]]); print('torch' in sys.modules)"
    )
    assert python(code) == "False\n"


def test_the_plan_cache_is_bounded():
    for width in range(1, 1200):
        tw.conv2d(np.ones((1, 1, 1, width), np.float32), FILTER[:1, :1, :1, :1])
    assert _native.cached_plans() == 1024


def test_other_threads_run_during_a_kernel():
    x, filter = np.ones((8, 256, 64, 64), np.float32), np.ones((256, 256, 3, 3), np.float32)
    out = np.zeros((8, 256, 62, 62), np.float32)
    worker = threading.Thread(target=tw.conv2d, args=(x, filter), kwargs={"out": out})
    corners = out[:, 0, 0, 0]
    seen = set()
    worker.start()
    while worker.is_alive():
        seen.add(np.count_nonzero(corners))
        time.sleep(0)
    assert seen - {0, len(corners)}, "the output was never seen half written"


def test_thread_count():
    try:
        tw.set_num_threads(3)
        for bad, error in ((-1, ValueError), (2**40, ValueError), ("2", TypeError)):
            with pytest.raises(error, match="threads is"):
                tw.set_num_threads(bad)
        assert tw.get_num_threads() == 3
    finally:
        tw.set_num_threads(0)
    assert (
        python("import tilework as tw; print(tw.get_num_threads())", OMP_NUM_THREADS="5") == "5\n"
    )
