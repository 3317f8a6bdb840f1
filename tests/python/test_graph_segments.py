"""Graphs in which a shape depends on computed data."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import normal, on_each_device

import tilework as tw


def positives(g, vector):
    """The elements above zero."""
    axis = g.add("NonZero", x=g.add("Clip", src=vector, min=0))
    return g.add("Gather", data=vector, indices=g.add("Squeeze", x=axis, axes=[0]))


def test_a_chain_of_selections_on_many_threads():
    g = tw.Graph()
    x = g.input("x", "float32", [None])
    first = positives(g, x)
    second = positives(g, g.add("Sub", a=first, b=1))
    for name, value in {"x": x, "second": second, "first": first, "again": first}.items():
        g.output(name, value)
    g.output(
        "sizes", g.add("Concat", inputs=[g.add("Shape", x=v) for v in (x, first, second)], axis=0)
    )
    session = tw.Session(g)
    assert session.outputs["second"].shape == (None,)

    def check(size):
        x = normal(size)
        first = x[x > 0]
        second = first[first > 1] - 1
        expected = [x, second, first, first, [size, len(first), len(second)]]
        for actual, wanted in zip(session.run({"x": x}).values(), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [*range(40), 100_000] * 2))
    assert "NonZero" in session.to_graphviz({"x": normal(9)})


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (2, 1, 3, 5)])
def test_non_zero_of_any_rank(shape):
    x = np.asarray(normal(*shape).round() + (shape == ()))
    found = tw.call("NonZero", x=x)
    expected = np.array(x.nonzero()) if shape else np.empty((0, np.count_nonzero(x)), np.int64)
    np.testing.assert_array_equal(found, expected, strict=True)


@on_each_device
def test_a_large_input_may_decide_a_shape_through_computation():
    g = tw.Graph()
    x, mask = g.input("x", "float32", [None]), g.input("mask", "bool", [None])
    length = g.add("ReduceSum", src=g.add("Cast", x=mask, to="int64"), keepdims=1)
    g.output("y", g.add("Tanh", x=g.add("Slice", x=x, starts=[0], ends=length)))
    session, values = tw.Session(g), normal(9000)
    for count in (5, 8000, 0, 5):
        y = session.run({"x": values, "mask": np.arange(9000) < count})["y"]
        np.testing.assert_allclose(y, np.tanh(values[:count]), 1e-6)


@on_each_device
def test_non_zero_of_a_constant_or_a_shape_is_folded():
    g = tw.Graph()
    x = g.input("x", "float32", [None, 3])
    ones = g.add("ConstantOfShape", shape=g.add("Shape", x=x, end=1), value=1)
    g.output("range", g.add("NonZero", x=ones))
    g.output("fixed", g.add("NonZero", x=np.array([0, 7, 0, -1])))
    results = tw.Session(g).run({"x": normal(4, 3)})
    assert [each.tolist() for each in results.values()] == [[[0, 1, 2, 3]], [[1, 3]]]


def test_the_memory_limit_covers_all_segments_and_a_refusal_spoils_nothing():
    g = tw.Graph()
    g.output("y", positives(g, g.input("x", "float32", [50_000])))
    session = tw.Session(g, memory_limit=620_000)
    with pytest.raises(MemoryError, match="memory limit of 620000"):
        session.run({"x": np.ones(50_000, np.float32)})
    assert session.run({"x": np.float32(np.arange(50_000) == 7)})["y"].tolist() == [1]
