"""A session holds each weight once, and gets it back when another input size needs another form."""

import itertools

import numpy as np
import pytest
from helpers import FLOATS, assert_convolves, channels_last, normal, python

import tilework as tw


def session_of(op, x, port, weight, **attributes):
    """Nothing else holds the weight, since the graph goes."""
    g = tw.Graph()
    g.output("y", g.add(op, **{x: g.input("x", weight.dtype, None), port: weight}, **attributes))
    return tw.Session(g)


@pytest.mark.parametrize(
    ("shape", "pads", "groups"),
    [
        ((70, 67, 3, 3), 1, 1),
        ((70, 67, 1, 1), 0, 1),
        ((38, 21, 5, 5), 0, 2),
        ((3, 601, 3, 3), 1, 1),
    ],
)
def test_a_filter_survives_every_order_of_forms(shape, pads, groups, dtype):
    filter, taps = normal(*shape, dtype=dtype), shape[2] - 2 * pads
    sizes = [(taps, taps), (taps + 5, taps + 2), (taps + 16, taps + 19), (taps + 9, taps)]
    images = [normal(1, shape[1] * groups, *size, dtype=dtype) for size in sizes]
    images.append(channels_last(images[2]))

    def make():
        return session_of("Conv2D", "x", "filter", filter, pads=pads, groups=groups)

    fresh = [make().run({"x": x})["y"] for x in images]
    for x, y in zip(images, fresh, strict=True):
        assert_convolves(y, x, filter, pads=(pads,) * 4, groups=groups)
    assert len({make().profile({"x": x})[0].plan.split(",")[0] for x in images}) > 1
    for order in itertools.permutations(range(len(images)), 3 if dtype == np.float32 else 2):
        session = make()
        for i in order:
            np.testing.assert_array_equal(session.run({"x": images[i]})["y"], fresh[i])


def test_a_matrix_outlives_the_programs_that_packed_it():
    b = normal(130, 75)
    b[3, 4], b[5, 6] = np.inf, np.nan
    session = session_of("MatMul", "a", "b", b)
    for rows in [*range(20), 1, 0, 2]:
        a = normal(rows, 130)
        np.testing.assert_allclose(session.run({"x": a})["y"], a @ b, 1e-4, 1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_weight_that_several_layers_read_survives_each_of_their_forms(dtype, transposed):
    weight = normal(203, 131, dtype=dtype)

    def make(copy):
        g = tw.Graph()
        x, w = g.input("x", dtype, [None, 131]), g.constant(weight, copy=copy)
        y = g.add("Gemm", a=x, b=w, transpose_b=1)
        if transposed:
            g.output("z", g.add("MatMul", a=x, b=g.add("Transpose", x=w)))
        g.output("y", g.add("MatMul", a=y, b=w))
        return tw.Session(g)

    session, borrowing = make(copy=True), make(copy=False)
    for rows in [*range(1, 19), 1]:
        inputs = {"x": normal(rows, 131, dtype=dtype)}
        np.testing.assert_equal(session.run(inputs), borrowing.run(inputs))


@pytest.mark.parametrize(
    ("op", "x", "port", "shape"),
    [("MatMul", "a", "b", [1, 1024]), ("Conv2D", "x", "filter", [1, 1024, 3, 2])],
)
def test_packing_adds_little_to_the_peak(op, x, port, shape, dtype):
    code = f"""
import ml_dtypes
import numpy as np
import tilework as tw

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

x = np.ones({shape}, "{np.dtype(dtype).name}")
weight = np.broadcast_to(x.dtype.type(2**-10), (1024, 1024, 1, 1)[: x.ndim])
before, g = peak(), tw.Graph()
y = g.input("x", x.dtype, x.shape)
for _ in range(32):
    y = g.add("{op}", {x}=y, {port}=weight)
g.output("y", y)
session = tw.Session(g)
del g, y
print(session.run(dict(x=x))["y"].min(), (peak() - before) / 2**15 / x.itemsize)
"""
    value, copies = map(float, python(code).split())
    assert value == 1
    assert 1 <= copies < 1.25


def test_a_filter_of_three_axes_survives_every_order_of_forms():
    filter = normal(24, 21, 3, 3, 3)
    volumes = [normal(1, 21, *size) for size in [(4, 2, 2), (1, 9, 7), (3, 21, 22), (2, 9, 7)]]

    def make():
        return session_of("Conv", "x", "filter", filter, pads=1)

    fresh = [make().run({"x": x})["y"] for x in volumes]
    for x, y in zip(volumes, fresh, strict=True):
        padded = np.pad(x.astype(float), [(0, 0)] * 2 + [(1, 1)] * 3)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3), (2, 3, 4))
        expected = np.einsum("ncdhwijk,mcijk->nmdhw", windows, filter, optimize=True)
        np.testing.assert_allclose(y, expected, 1e-4, 1e-3)
    for order in itertools.permutations(range(len(volumes))):
        session = make()
        for i in order:
            np.testing.assert_array_equal(session.run({"x": volumes[i]})["y"], fresh[i])
