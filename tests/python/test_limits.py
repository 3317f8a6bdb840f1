"""Far offsets, many elements, deep graphs, many shapes, and no memory."""

import mmap
import threading

import numpy as np
import pytest
from helpers import FLOATS, ROOT, assert_convolves, normal, python

import tilework as tw

NORESERVE = 0x4000


def far(array, axis=0):
    """A copy whose neighbours along `axis` lie more than 2^31 elements apart, on sparse pages."""
    apart = (2**31 + 64) * array.itemsize
    rows = np.moveaxis(array, axis, 0)
    pages = mmap.mmap(-1, apart * len(rows), mmap.MAP_PRIVATE | NORESERVE)
    strides = (apart, *np.empty(rows.shape[1:], array.dtype).strides)
    spread = np.ndarray(rows.shape, array.dtype, pages, 0, strides)
    spread[...] = rows
    return np.moveaxis(spread, 0, axis)


X, INTEGERS = normal(3, 3, 4), np.arange(-4, 5).reshape(3, 3) % 4
CALLS = {
    "clip": (lambda x, **out: tw.clip(x, 0, 1, **out), X),
    "where": (tw.where, X > 0, X, -X),
    "ones_like": (tw.ones_like, X),
    "gather rows": (tw.gather, X, INTEGERS % 3),
    "gather columns": (lambda *both, **out: tw.gather(*both, 2, **out), X, INTEGERS),
    "max": (lambda x, **out: tw.reduce_max(x, 0, **out), X),
    "min": (lambda x, **out: tw.reduce_min(x, 1, **out), X),
    "mean": (lambda x, **out: tw.reduce_mean(x, 0, **out), np.round(3 * X)),
    "sum": (lambda x, **out: tw.reduce_sum(x, 2, **out), np.round(3 * X)),
    "boxes": (tw.bounding_box_encode, X / 9, X[::-1] / 7),
    "dim map": (tw.data_format_dim_map, INTEGERS),
}


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", CALLS)
def test_offsets_past_31_bits(name, axis):
    function, *arrays = CALLS[name]
    expected = function(*arrays)
    out = function(*(far(a, axis) for a in arrays), out=far(np.zeros_like(expected), axis))
    np.testing.assert_array_equal(out, expected)


def test_coordinates_at_offsets_past_31_bits():
    out = tuple(far(np.zeros_like(INTEGERS)) for _ in range(3))
    tw.coordinates_1d_to_2d(far(INTEGERS), far(np.int64([1, 1, 1, 2])), out=out)
    np.testing.assert_array_equal(out, [INTEGERS // 2, INTEGERS % 2, np.full((3, 3), 2)])


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("filter", [(32, 32, 3, 3), (32, 32, 1, 1), (32, 1, 3, 3), (32, 32, 1, 5)])
def test_conv2d_at_offsets_past_31_bits(filter, axis, dtype):
    x, filter = normal(2, 32, 12, 12, dtype=dtype), normal(*filter, dtype=dtype)
    groups = 32 // filter.shape[1]
    out = far(np.zeros_like(tw.conv2d(x, filter, groups=groups)), axis)
    tw.conv2d(far(x, axis), far(filter, axis), groups=groups, out=out)
    assert_convolves(out, x, filter, groups=groups)


@pytest.mark.slow
class TestElementsPast31Bits:
    """Each tensor is `row` over and over, so that only outputs take memory: up to 9 GB."""

    ROWS = 2**21 + 1

    def tall(self, row):
        return np.broadcast_to(row, (self.ROWS, *row.shape))

    def check(self, actual, row):
        assert actual.size > 2**31
        for start in range(0, len(actual), 2**16):
            assert (actual[start : start + 2**16] == row).all()

    def test_elementwise(self):
        row = np.arange(1024).astype(np.int8)
        x = tw.clip(self.tall(row), -5, 90)
        self.check(x, row.clip(-5, 90))
        self.check(tw.where(x.view(np.uint8), x, 7, out=x), np.where(row, row.clip(-5, 90), 7))
        self.check(tw.ones_like(x, out=x), 1)

    def test_reductions_and_gather(self):
        x = np.ones((self.ROWS, 1024), np.uint8)
        x[-1, -2:] = 0, 9
        assert [f(x) for f in (tw.reduce_max, tw.reduce_min, tw.reduce_mean)] == [9, 0, 1]
        assert tw.reduce_sum(x) == (x.size + 7) % 256
        assert tw.reduce_max(x, 0)[-1] == tw.reduce_max(x, 1)[-1] == tw.gather(x.ravel(), -1) == 9
        self.check(tw.gather(x, self.tall(np.int32(-1))), x[-1])

    def test_boxes(self):
        anchors, truths = np.float16(normal(2, 256, 4) / 9)
        deltas = tw.bounding_box_encode(self.tall(anchors), self.tall(truths))
        self.check(deltas.view(np.int16), tw.bounding_box_encode(anchors, truths).view(np.int16))

    def test_dim_map(self):
        row = np.arange(1024, dtype=np.int32) % 8 - 4
        self.check(tw.data_format_dim_map(self.tall(row)), np.int32([0, 2, 3, 1])[row])

    def test_conv2d(self):
        x, filter = normal(4, 8, 8, dtype=np.float16), normal(16, 4, 1, 1, dtype=np.float16)
        y = tw.conv2d(self.tall(x), filter)
        self.check(y.view(np.int16), tw.conv2d(x[None], filter).view(np.int16))


def test_a_graph_of_100_000_nodes_needs_no_stack():
    def build_run_and_drop():
        graph = tw.Graph()
        y = graph.input("x", "int32", [None])
        for i in range(100_000):
            y = graph.add("Identity", x=y) if i % 2 else graph.add("Add", a=y, b=1)
        graph.output("y", y)
        results.append(tw.Session(graph).run({"x": [0, 7]})["y"].tolist())

    results, usual = [], threading.stack_size(256 * 1024)
    thread = threading.Thread(target=build_run_and_drop)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert results == [[50_000, 50_007]]


MEGABYTES = """
import resource
import numpy as np
import tilework as tw

def megabytes(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize() / 1e6

filter = np.ones((32, 32, 3, 3), np.float32)
conv, graph = tw.Conv2d(filter, pads=1), tw.Graph()
graph.output("y", graph.add("Conv2D", x=graph.input("x", "float32", None), filter=filter, pads=1))
session = tw.Session(graph, memory_limit=2**40)
"""


def test_5000_shapes_leave_resident_memory_level():
    code = """
image = np.ones((1, 32, 100, 75), np.float32)
for count, i in enumerate(np.random.default_rng(0).permutation(7500)):
    x = image[..., : 1 + i % 30, : 1 + i // 30 % 25][..., :: 1 if i % 1500 < 750 else -1]
    x = np.broadcast_to(x, (1 + i // 1500, *x.shape[1:]))
    conv(x), tw.conv2d(x, filter, pads=1), tw.reduce_sum(x, 1), session.run({"x": x})
    if count in (2499, 7499):
        print(megabytes(1))
"""
    warm, later = map(float, python(MEGABYTES + code).split())
    assert later < warm + 5


def test_no_memory_is_a_memory_error_and_the_next_call_works():
    code = """
small, wide = np.ones((1, 32, 64, 64), np.float32), np.ones((1024, 1024, 3, 3), np.float32)
huge, deep = np.broadcast_to(small, (4096, 32, 64, 64)), np.ones((1, 1024, 24, 24), np.float32)
packing, before = tw.Conv2d(wide), conv(small)
resource.setrlimit(resource.RLIMIT_AS, (int((megabytes(0) + 30) * 1e6), -1))
for call in (
    lambda: conv(huge),
    lambda: tw.clip(huge, 0),
    lambda: packing(deep),
    lambda: tw.Conv2d(wide),
    lambda: graph.constant(huge),
    lambda: session.run({"x": huge}),
):
    try:
        call()
    except MemoryError:
        print("refused")
print((conv(small) == before).all(), session.run({"x": small})["y"].shape == before.shape)
"""
    assert python(MEGABYTES + code, cwd=ROOT).split() == ["refused"] * 6 + ["True"] * 2
