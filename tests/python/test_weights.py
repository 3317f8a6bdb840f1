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


@pytest.mark.parametrize(("taps", "stride"), [(2, 2), (3, 2), (4, 2), (2, 3)])
def test_a_transposed_filter_survives_every_order_of_forms(taps, stride):
    filter = normal(40, 37, taps, taps)
    images = [normal(1, 40, *size) for size in [(1, 1), (2, 9), (23, 26), (9, 1)]]

    def make():
        return session_of("ConvTranspose", "x", "filter", filter, strides=stride)

    fresh = [make().run({"x": x})["y"] for x in images]
    for x, y in zip(images, fresh, strict=True):
        expected, (height, width) = np.zeros(y.shape), x.shape[2:]
        for i, j in np.ndindex(taps, taps):
            phase = expected[:, :, i::stride, j::stride][:, :, :height, :width]
            phase += np.einsum("nchw,cm->nmhw", x.astype(float), filter[:, :, i, j])
        np.testing.assert_allclose(y, expected, 1e-4, 1e-3)
    for order in itertools.permutations(range(len(images))):
        session = make()
        for i in order:
            np.testing.assert_array_equal(session.run({"x": images[i]})["y"], fresh[i])


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_an_8_bit_matrix_counts_once_and_outlives_its_programs(kind):
    random = np.random.default_rng(0)
    b = random.integers(0, 256, (1021, 1030)).astype(kind)
    g = tw.Graph()
    g.output("y", g.add("MatMulInteger", a=g.input("x", "uint8", [None, 1021]), b=b))
    session = tw.Session(g, memory_limit=1_500_000)
    del g
    for rows in [*range(20), 1, 0, 2]:
        a = random.integers(0, 256, (rows, 1021), np.uint8)
        np.testing.assert_array_equal(session.run({"x": a})["y"], a.astype(float) @ b)


TIES = {
    "through a Transpose": 'g.add("MatMul", a=x, b=g.add("Transpose", x=w))',
    "by Gemm": 'g.add("Gemm", a=x, b=w, transpose_b=1)',
    "to an equal constant": 'g.add("Gemm", a=x, b=other, transpose_b=1)',
    "to the Transpose of one": 'g.add("MatMul", a=x, b=g.add("Transpose", x=g.constant(other)))',
    "to a transposed constant": 'g.add("MatMul", a=x, b=other.T)',
}


def language_model(tie, table, other, indices="int64"):
    g = tw.Graph()
    w, x = g.constant(table), g.input("x", table.dtype, [None, table.shape[1]])
    g.output("rows", g.add("Gather", data=w, indices=g.input("ids", indices, None)))
    g.output("y", eval(TIES[tie], {"g": g, "w": w, "x": x, "other": other}))
    return tw.Session(g)


def reads_panels(session, inputs):
    return any("rows from panels" in step.plan for step in session.profile(inputs))


@pytest.mark.parametrize("tie", TIES)
@pytest.mark.parametrize("shape", [(203, 131), (130, 130), (5, 1000), (4100, 1)])
def test_a_tied_table_gives_its_own_bits_and_an_untied_products(tie, shape, dtype):
    table, x = normal(*shape, dtype=dtype), normal(7, shape[1], dtype=dtype)
    bits = table.view(f"u{table.itemsize}")
    bits[2, 0] = np.array(np.inf, dtype).view(bits.dtype) + 1  # a signalling NaN
    table[3, 0] = -0.0
    expected = session_of("MatMul", "a", "b", table.T).run({"x": x})["y"]
    every = np.arange(-shape[0], shape[0]).reshape(2, -1)
    for kind in ("int32", "int64"):
        session = language_model(tie, table, table.copy(), kind)
        for ids in (every[:, :0], every, every.T[::-3], np.array(2)):
            inputs = {"x": x, "ids": ids.astype(kind, order="K")}
            outputs = session.run(inputs)
            np.testing.assert_array_equal(outputs["rows"].view(bits.dtype), bits[ids])
            np.testing.assert_array_equal(np.float32(outputs["y"]), np.float32(expected))
        assert reads_panels(session, inputs)
        with pytest.raises(IndexError, match="indices"):
            session.run({"x": x, "ids": np.array([shape[0]], kind)})


@pytest.mark.parametrize("tie", [tie for tie in TIES if "other" in TIES[tie]])
@pytest.mark.parametrize("place", [(0, 0), (100, 70), (202, 130)])
def test_tables_that_differ_in_one_value_are_not_tied(tie, place):
    table = normal(203, 131)
    other = table.copy()
    other[place] += 1
    session = language_model(tie, table, other)
    inputs = {"x": np.eye(131, dtype=np.float32), "ids": np.arange(203)}
    np.testing.assert_equal(session.run(inputs), {"rows": table, "y": other.T})
    assert not reads_panels(session, inputs)


@pytest.mark.parametrize("tie", TIES)
def test_a_tied_table_is_resident_once(tie):
    code = f"""
import numpy as np
import tilework as tw

def resident():
    return int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0])

other = np.random.default_rng(0).random((20000, 512), np.float32)
before, g = resident(), tw.Graph()
w = g.constant(other)
x = g.add("Gather", data=w, indices=g.input("ids", "int64", [None]))
g.output("y", {TIES[tie]})
session = tw.Session(g)
del g, w, x
for length in (1, 5, 2):
    y = session.run(dict(ids=np.arange(length)))["y"]
print((resident() - before) * 1024 / other.nbytes)
np.testing.assert_allclose(y, other[:2] @ other.T, 1e-4)
"""
    assert 0.95 < float(python(code)) < 1.25
