"""The operators that only graphs have, at their edges and in every float type and layout."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import FLOATS, INTEGERS, channels_last, normal, on_each_device
from hypothesis import given, settings
from hypothesis import strategies as st
from test_graph import single

import tilework as tw

pytestmark = on_each_device


def compute(op, inputs, **arguments):
    return single(op, inputs, **arguments).run(inputs)["y0"]


def exact(array):
    return torch.from_numpy(array.astype(np.float64))


STATISTICS = {
    name: abs(normal(37, seed=i)) for i, name in enumerate(["scale", "bias", "mean", "variance"])
}
POOL = {"kernel_shape": (3, 2), "strides": 2, "pads": 1, "ceil_mode": 1}
CASES = [
    ("Sigmoid", {}, torch.sigmoid),
    ("HardSigmoid", {"alpha": 1 / 6}, F.hardsigmoid),
    ("HardSwish", {}, F.hardswish),
    ("Softmax", {"axis": 1}, lambda x: x.softmax(1)),
    ("Softmax", {}, lambda x: x.softmax(-1)),
    ("MaxPool", POOL, lambda x: F.max_pool2d(x, (3, 2), 2, 1, ceil_mode=True)),
    ("MaxPool", {"kernel_shape": 2, "dilations": 3}, lambda x: F.max_pool2d(x, 2, 1, 0, 3)),
    ("AveragePool", POOL, lambda x: F.avg_pool2d(x, (3, 2), 2, 1, True, False)),
    ("AveragePool", POOL | {"count_include_pad": 1}, lambda x: F.avg_pool2d(x, (3, 2), 2, 1, True)),
    ("GlobalAveragePool", {}, lambda x: x.mean((2, 3), keepdim=True)),
    (
        "BatchNormalization",
        STATISTICS,
        lambda x: F.batch_norm(
            x, *(exact(STATISTICS[n]) for n in ("mean", "variance", "scale", "bias"))
        ),
    ),
    (
        "Resize",
        {"sizes": [2, 37, 15, 4], "coordinates": "asymmetric", "rounding": "floor"},
        lambda x: F.interpolate(x, (15, 4)),
    ),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", [np.asarray, channels_last])
@pytest.mark.parametrize(("op", "arguments", "reference"), CASES, ids=[case[0] for case in CASES])
def test_matches_pytorch(op, arguments, reference, layout, dtype):
    x = (2 * normal(2, 37, 8, 9)).astype(dtype)
    x[1, 20, 3, 3] = np.nan
    golden = reference(exact(x)).numpy()
    actual = compute(op, {"x": layout(x)}, **arguments)
    scale = np.full(golden.shape, 1.0)
    report = tw.precision.compare(actual, golden, scale)
    assert report.passed, report


def test_resize_to_sizes_rounds_exact_ties():
    settings = {"coordinates": "asymmetric", "rounding": "round_prefer_ceil"}
    for old in range(1, 30):
        for new in range(1, 30):
            expected = [min((2 * i * old + new) // (2 * new), old - 1) for i in range(new)]
            y = compute("Resize", {"x": np.arange(old)}, sizes=[new], **settings)
            assert y.tolist() == expected


def test_sigmoid_keeps_its_precision_in_both_tails():
    x = np.float32([*np.linspace(-110, 110, 20001), -np.inf, np.inf, np.nan])
    np.testing.assert_allclose(compute("Sigmoid", {"x": x}), exact(x).sigmoid(), 4e-7, 2e-45)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_never_trap(dtype):
    limits = np.iinfo(dtype)
    values = sorted({limits.min, limits.max, 0, 1, 7, *([-1, -2] if limits.min else [])})
    inputs = {"a": np.array(values, dtype)[:, None], "b": np.array(values, dtype)}

    def truncated(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0

    for op, function in {
        "Add": int.__add__,
        "Sub": int.__sub__,
        "Mul": int.__mul__,
        "Div": truncated,
    }.items():
        wrapped = [
            [(function(a, b) - limits.min) % 2**limits.bits + limits.min for b in values]
            for a in values
        ]
        assert compute(op, inputs).tolist() == wrapped


def test_clip_reads_computed_bounds_on_each_run():
    x = normal(5000)
    inputs = {"src": x, "max": np.float32(0)}
    session = single("Clip", inputs, min=-1)
    for bound in np.float32([0.5, -2, np.nan]):
        expected = np.minimum(np.maximum(x, -1), bound)
        np.testing.assert_array_equal(session.run({"src": x, "max": bound})["y0"], expected)


@pytest.mark.parametrize("sizes", [(3, 70, 33), (0, 4, 5), (3, 0, 5), (1, 1, 1)])
@pytest.mark.parametrize("constant", [False, True])
def test_gemm(sizes, constant):
    m, k, n = sizes
    a, b = normal(m, k), normal(k, n, seed=1)
    for c in (normal(n), normal(m, 1), normal(m, n)):
        for transpose in (0, 1):
            inputs = {"a": a.T.copy(), "b": b.T.copy()} if transpose else {"a": a, "b": b}
            fixed = {"b": inputs.pop("b")} if constant else {}
            y = compute("Gemm", inputs, c=c, transpose_a=transpose, transpose_b=transpose, **fixed)
            np.testing.assert_allclose(y, a @ b + c, atol=1e-5, strict=True)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_chains_of_views_match_numpy(data):
    expected = x = normal(
        *data.draw(st.lists(st.sampled_from([1, 2, 3, 4, 6]), min_size=1, max_size=4))
    )
    graph = tw.Graph()
    y = graph.input("x", "float32", [None] * x.ndim)
    for op in data.draw(st.lists(st.sampled_from("TSRUA"), max_size=6)):
        axis = data.draw(st.integers(0, expected.ndim - 1))
        if op == "T":
            order = data.draw(st.permutations(range(expected.ndim)))
            y, expected = graph.add("Transpose", x=y, perm=order), expected.transpose(order)
        elif op == "S":
            start, end = data.draw(st.integers(-1, 3)), data.draw(st.integers(-9, 9))
            step = data.draw(st.sampled_from([1, 2, -1, -3]))
            y = graph.add("Slice", x=y, starts=[start], ends=[end], axes=[axis], steps=[step])
            expected = expected[(slice(None),) * axis + (slice(start, end, step),)]
        elif op == "R":
            first = data.draw(st.sampled_from([n for n in (1, 2, 3, 4) if expected.size % n == 0]))
            shape = data.draw(st.permutations([first, 1, expected.size // first]))
            y, expected = (
                graph.add("Reshape", x=y, shape=shape, allow_zero=1),
                expected.reshape(shape),
            )
        elif op == "U":
            y, expected = graph.add("Unsqueeze", x=y, axes=[axis]), np.expand_dims(expected, axis)
        else:
            y = graph.add("Concat", inputs=[graph.add("Mul", a=y, b=2), y], axis=axis)
            expected = np.concatenate([expected * 2, expected], axis)
    graph.output("y", y)
    np.testing.assert_array_equal(tw.Session(graph).run({"x": x})["y"], expected, strict=True)
