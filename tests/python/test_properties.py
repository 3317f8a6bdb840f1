"""Seeded random shapes, strides, types and axes against NumPy, on each instruction set."""

import os
import sys

import numpy as np
import pytest
from helpers import FLOATS, INTEGERS, NUMBERS, ROOT, on_each_device, python, run
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tilework as tw

seeded = settings(
    max_examples=120,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
pytestmark = [on_each_device, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def shapes(least_rank=0):
    sizes = st.sampled_from([1, 2, 3, 5, 8, 17, 67, 300, 0])
    return (
        st.lists(sizes, min_size=least_rank, max_size=4)
        .map(tuple)
        .filter(lambda s: np.prod(s) < 30000)
    )


@st.composite
def arrays(draw, dtype, shape, make=None):
    """A transposed, stepped or reversed view of random bits, which hold NaNs of both signs."""
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    full = [shape[axis] * abs(steps[axis]) for axis in order]
    if make is None:
        bits = random.integers(
            0, 2 if dtype is bool else 256, (*full, np.dtype(dtype).itemsize), np.uint8
        )
        base = bits.view(dtype)[..., 0]
    else:
        base = np.asarray(make(random, full)).astype(dtype)
    return base.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def widened(x):
    return x.astype(np.float64) if x.dtype in FLOATS else x


@seeded
@given(st.data(), st.sampled_from(NUMBERS), shapes())
def test_clip_and_ones_like(data, dtype, shape):
    x = data.draw(arrays(dtype, shape))
    bounds = data.draw(arrays(dtype, (2,)).filter(lambda pair: (pair == pair).all()))
    raised = np.where(x < bounds[0], bounds[0], x)
    assert_same_bits(tw.clip(x, *bounds.tolist()), np.where(raised > bounds[1], bounds[1], raised))
    assert_same_bits(tw.ones_like(x), np.ones_like(x))


@seeded
@given(
    st.data(),
    st.sampled_from([*NUMBERS, bool]),
    hnp.mutually_broadcastable_shapes(num_shapes=3, max_dims=3, max_side=40),
)
def test_where(data, dtype, shapes):
    inputs = [
        data.draw(arrays(*pair))
        for pair in zip((bool, dtype, dtype), shapes.input_shapes, strict=True)
    ]
    assert_same_bits(tw.where(*inputs), np.where(*inputs))


@seeded
@given(
    st.data(),
    st.sampled_from([*NUMBERS, bool]),
    shapes(1).filter(all),
    st.sampled_from([np.int32, np.int64]),
)
def test_gather(data, dtype, shape, index_type):
    source = data.draw(arrays(dtype, shape))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    size, index_shape = (
        shape[axis],
        data.draw(hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=9)),
    )
    indices = data.draw(
        arrays(index_type, index_shape, lambda random, full: random.integers(-size, size, full))
    )
    assert_same_bits(tw.gather(source, indices, axis), np.asarray(source.take(indices, axis)))


@seeded
@given(st.data(), st.sampled_from([*NUMBERS, bool]), shapes().filter(all), st.booleans())
def test_max_and_min(data, dtype, shape, keepdims):
    x, axes = (
        data.draw(arrays(dtype, shape)),
        data.draw(st.none() | hnp.valid_tuple_axes(len(shape))),
    )
    for ours, theirs in ((tw.reduce_max, np.max), (tw.reduce_min, np.min)):
        expected = np.asarray(theirs(widened(x), axes, keepdims=keepdims))
        np.testing.assert_array_equal(widened(ours(x, axes, keepdims)), expected, strict=True)


@seeded
@given(st.data(), st.sampled_from([*FLOATS, np.float64]), shapes())
def test_float_sums_and_means(data, dtype, shape):
    x = data.draw(arrays(dtype, shape, lambda random, full: random.standard_normal(full)))
    axes = data.draw(hnp.valid_tuple_axes(len(shape)))
    for ours, theirs in ((tw.reduce_sum, np.sum), (tw.reduce_mean, np.mean)):
        golden, scale = theirs(widened(x), axes), theirs(abs(widened(x)), axes)
        if dtype is np.float64:
            np.testing.assert_allclose(ours(x, axes), golden, rtol=0, atol=1e-10)
        else:
            assert tw.precision.compare(ours(x, axes), golden, scale).passed


@seeded
@given(st.data(), st.sampled_from(INTEGERS), shapes().filter(all))
def test_integer_sums_and_means(data, dtype, shape):
    x, axes = data.draw(arrays(dtype, shape)), data.draw(hnp.valid_tuple_axes(len(shape)))
    assert_same_bits(tw.reduce_sum(x, axes), np.asarray(x.sum(axes, dtype)))
    exact = np.ravel(np.array(x.astype(object).sum(axes), object))
    count = x.size // exact.size
    assert tw.reduce_mean(x, axes).ravel().tolist() == [divide(total, count) for total in exact]


def divide(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@seeded
@given(st.data(), st.sampled_from(FLOATS), shapes())
def test_bounding_box_encode(data, dtype, shape):
    boxes = arrays(dtype, (*shape, 4), lambda random, full: random.integers(0, 4000, full) / 8)
    anchor, truth = data.draw(boxes), data.draw(boxes)
    p, g = widened(anchor), widened(truth)
    size = p[..., 2:] - p[..., :2] + 1
    shift = (g[..., :2] + g[..., 2:] - p[..., :2] - p[..., 2:]) / 2 / size
    raw = np.concatenate([shift, np.log((g[..., 2:] - g[..., :2] + 1) / size)], -1)
    means, stds = np.array([0, 1, -0.5, 2]), np.array([0.125, -1, 4, 0.25])
    deltas = tw.bounding_box_encode(anchor, truth, means, stds)
    assert tw.precision.compare(deltas, (raw - means) / stds, 1 / abs(stds)).passed


@seeded
@given(st.data(), st.sampled_from([np.int32, np.int64]), shapes(), st.integers(1, 5))
def test_data_format_dim_map(data, dtype, shape, length):
    source, target = ("".join(data.draw(st.permutations("NCDHW"[:length]))) for _ in range(2))
    x = data.draw(arrays(dtype, shape, lambda random, full: random.integers(-length, length, full)))
    table = np.array([target.index(letter) for letter in source], dtype)
    assert_same_bits(tw.data_format_dim_map(x, source, target), np.asarray(table[x]))


@seeded
@given(st.data(), st.sampled_from([np.int32, np.int64, np.uint64]), shapes())
def test_coordinates(data, dtype, shape):
    limits = np.iinfo(dtype)
    x = data.draw(arrays(dtype, shape))
    width = data.draw(st.integers(limits.min, limits.max).filter(bool))
    row, col, n = tw.coordinates_1d_to_2d(x, [1, 1, 1, width])
    assert row.ravel().tolist() == [divide(value, width) for value in x.ravel().tolist()]
    assert_same_bits(col, np.asarray(np.fmod(x, dtype(width))))
    assert_same_bits(n, np.full_like(x, width))


@pytest.mark.cpu_only
@pytest.mark.skipif("TILEWORK_MAX_ISA" in os.environ, reason="the instruction set is fixed")
@pytest.mark.parametrize("isa", ["generic", "avx2", "avx512"])
def test_on_narrower_instruction_sets(isa):
    offered = python("import tilework; print(tilework.instruction_set())", TILEWORK_MAX_ISA=isa)
    if offered.strip() != isa or isa == tw.instruction_set():
        pytest.skip("not a narrower set of this processor")
    files = __file__, ROOT / "tests/python/test_edges.py"
    assert " passed" in run(
        sys.executable, "-m", "pytest", "-q", *files, cwd=ROOT, TILEWORK_MAX_ISA=isa
    )
