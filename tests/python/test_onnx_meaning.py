"""Each operator as its opset defines it, and 16-bit results that are rounded only once."""

import ml_dtypes
import numpy as np
import pytest
from helpers import normal, on_each_device, parse
from onnx.reference import ReferenceEvaluator

import onnx
import tilework as tw
from bench import engines
from tilework.onnx import Backend, UnsupportedModelError, load

pytestmark = on_each_device
NAMES = {
    np.float16: "float16",
    ml_dtypes.bfloat16: "bfloat16",
    np.float32: "float",
    np.float64: "double",
}


def evaluate(body, x, opset=17, **weights):
    model = parse(body, opset, f"{NAMES[x.dtype.type]}[] x", **weights)
    y = load(model).run({"x": x})["y"]
    assert y.dtype == x.dtype
    return y.astype(np.float64)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_softmax(dtype):
    y = evaluate("y = Softmax (x)", np.zeros((1, 70_000), dtype))
    np.testing.assert_array_equal(y, float(dtype(1 / 70_000)))
    x = (normal(3, 50, 7) * 4).astype(dtype)
    exact = np.exp(x.astype(np.float64))
    exact /= exact.sum(1, keepdims=True)
    y, type_of = evaluate("y = Softmax <axis = 1> (x)", x), ml_dtypes.finfo(dtype)
    np.testing.assert_allclose(
        y, exact, 0.51 * float(type_of.eps), float(type_of.smallest_subnormal)
    )


@pytest.mark.parametrize(
    ("dtype", "a", "b", "c", "alpha", "beta"),
    [
        (np.float16, 1e-3, [1000, 2000], 0, 100.0, 0.0),
        (np.float16, 1000, [1e-3, 2e-3], 0, 1e-5, 0.0),
        (np.float16, 1000, [-100, 30], 800, 1.0, 100.0),
        (np.float16, 1000, [100, 200], 6e4, 1e-6, 1e-7),
        (ml_dtypes.bfloat16, 3, [-100, -1], 1, 1.0, 303.5),
        (np.float32, 1e-3, [1e37, 2e37], 1e35, 100.0, -2.0),
    ],
)
def test_gemm_scales_its_product(dtype, a, b, c, alpha, beta):
    a, b, c = np.full((1, 2), a, dtype), np.array(b, dtype)[:, None], np.array([c], dtype)
    y = evaluate(f"y = Gemm <alpha = {alpha:.9f}, beta = {beta:.9f}> (x, b, c)", a, b=b, c=c)
    a, b, c = (each.astype(np.float64) for each in (a, b, c))
    np.testing.assert_allclose(y, (alpha * a @ b + beta * c).astype(dtype).astype(float), 1e-6)


def test_a_scaled_gemm_still_checks_its_term():
    with pytest.raises(ValueError, match=r"c has shape \[3, 2\]"):
        evaluate("y = Gemm <alpha = 2.0> (x, b, c)", normal(1, 4), b=normal(4, 2), c=normal(3, 2))


def test_sum():
    x = np.float16([6e4, 2048])
    y = evaluate("y = Sum (x, b, c)", x, b=np.float16([6e4, 1]), c=-x)
    assert y.tolist() == [6e4, 1]


@pytest.mark.parametrize("to", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_cast_between_floats(dtype, to):
    g, x = tw.Graph(), np.append(normal(67) * 10.0 ** (np.arange(67) % 12 - 8), [np.nan, -np.inf])
    x = x.astype(dtype).reshape(3, 23).T
    g.output("y", g.add("Cast", x=g.input("x", dtype, [23, 3]), to=np.dtype(to).name))
    y = tw.Session(g).run({"x": x})["y"]
    assert y.dtype == to
    np.testing.assert_array_equal(y.astype(float), x.astype(np.float32).astype(to).astype(float))


@pytest.mark.parametrize(
    ("weight", "x", "mean", "variance", "scale", "folds"),
    [
        (0.5, -3, 1, 2, 3, True),
        (1e3, 1e-3, 0, 1e-4, 100, False),  # the folded filter would overflow
        (1e-4, 5e4, 0, 1, 1e-4, False),  # or vanish
        (1, 1000.5, 1000, 0.011, 1, False),  # or cancel against the mean
    ],
)
def test_a_norm_is_folded_only_if_f16_can_hold_it(weight, x, mean, variance, scale, folds):
    w, x, m, v, s = (np.float16([each]) for each in (weight, x, mean, variance, scale))
    body = "c = Conv (x, w) y = BatchNormalization (c, s, b, m, v)"
    model = parse(body, 17, "float16[] x", w=w.reshape(1, 1, 1, 1), s=s, b=0 * s, m=m, v=v)
    session, inputs = load(model), {"x": x.reshape(1, 1, 1, 1)}
    exact = (float(w[0]) * float(x[0]) - float(m[0])) / np.sqrt(float(v[0]) + 1e-5) * float(s[0])
    assert session.run(inputs)["y"].item() == pytest.approx(exact, 2e-3, 0)
    assert ([step.op for step in session.profile(inputs)] == ["Conv2D"]) == folds


@pytest.mark.parametrize(
    ("opset", "dtype", "largest"),
    [
        (6, np.float32, np.finfo(np.float32).max),
        (6, np.float64, np.finfo(np.float32).max),
        (13, np.float16, 65504),
        (13, np.float64, np.finfo(np.float64).max),
    ],
)
def test_clip_without_a_bound_holds_infinities(opset, dtype, largest):
    y = evaluate("y = Clip (x)", dtype([-np.inf, -2, np.inf]), opset)
    assert y.tolist() == [-largest, -2, largest]


def test_resize_in_opset_10_rounds_up_where_it_shrinks():
    x, scales = np.arange(1, 9, dtype=np.float32).reshape(1, 1, 2, 4), np.float32([1, 1, 0.6, 0.6])
    assert evaluate("y = Resize (x, s)", x, 10, s=scales).ravel().tolist() == [1, 3]


@pytest.mark.parametrize(
    ("opset", "body", "shape"),
    [
        (10, "y = Resize (x, s)", (1, 2, 7, 9)),
        (15, "y = BatchNormalization (x, two, one, one, two)", (5,)),
        (
            17,
            "y = MaxPool <kernel_shape = [2, 2], strides = [2, 2],"
            ' auto_pad = "VALID", ceil_mode = 1> (x)',
            (1, 1, 5, 5),
        ),
    ],
)
def test_we_follow_onnx_runtime(opset, body, shape):
    weights = {"one": np.float32([1]), "two": np.float32([2])}
    x, weights["s"] = normal(*shape), np.float32([1, 1, 0.45, 1.7])
    model = parse(body, opset, "float[] x", **weights).SerializeToString()
    (expected,) = engines.onnx_runtime_session(model, 1).run(None, {"x": x})
    np.testing.assert_allclose(load(model).run({"x": x})["y"], expected, 1e-5, strict=True)


def test_squeeze_with_empty_axes_follows_the_reference():
    model, x = parse("y = Squeeze (x, a)", 17, "float[] x", a=np.int64([])), normal(1, 3, 1)
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    assert load(model).run({"x": x})["y"].shape == expected.shape == (1, 3, 1)


def test_an_output_that_is_listed_twice():
    model = parse("y = Relu (x)", 17, "float[2] x", "float[2] y, float[2] x, float[2] y")
    assert list(load(model).outputs) == ["y", "x"]
    outputs = Backend.prepare(model).run([np.float32([-1, 2])])
    assert [each.tolist() for each in outputs] == [[0, 2], [-1, 2], [0, 2]]


@pytest.mark.parametrize(
    ("opset", "body", "message"),
    [
        (0, "y = Relu (x)", "does not support opset 0; expected 1 to"),
        (99, "y = Relu (x)", "does not support opset 99"),
        (13, "y = HardSwish (x)", "HardSwish in opset 13, which does not define it"),
        (13, "y = Squeeze <axes = [0]> (x)", "Squeeze with the attribute 'axes'"),
        (6, "y = BatchNormalization (x, x, x, x, x)", "BatchNormalization in training mode"),
        (6, "y = Dropout (x)", "Dropout in training mode"),
        (17, "y = Add (x, x, x)", "'Add_0' has 3 inputs; expected at most 2 for Add in opset 17"),
        (10, "y = Clip (x, x)", "has 2 inputs; expected at most 1"),
        (17, "y, z = Relu (x)", "has 2 outputs"),
    ],
)
def test_what_its_opset_does_not_define_is_refused(opset, body, message):
    with pytest.raises(ValueError, match=message):
        load(parse(body, opset))


def test_versions_of_the_file_and_of_its_domains():
    model = parse("y = Relu (x)")
    model.opset_import.add(domain="unused", version=99)
    assert list(load(model).outputs) == ["y"]
    for version in (0, onnx.IR_VERSION + 1):
        model.ir_version = version
        with pytest.raises(UnsupportedModelError, match=f"IR version {version}; expected 3 to"):
            load(model)
    model.ir_version = 8
    del model.opset_import[0]
    with pytest.raises(ValueError, match="imports no opset"):
        load(model)


def test_direct_keeps_an_outlier_to_its_own_windows():
    x, w = normal(1, 32, 24, 24), normal(32, 32, 3, 3)
    model = parse("y = Conv (x, w)", 17, "float[] x", w=w)
    session = load(model, algorithm="direct")
    clean = session.run({"x": x})["y"]
    x[0, :, 0, 0] = 1e6
    y = session.run({"x": x})["y"]
    np.testing.assert_array_equal(y.reshape(32, -1)[:, 1:], clean.reshape(32, -1)[:, 1:])
    with pytest.raises(ValueError, match="algorithm is 'fast'; expected 'auto' or 'direct'"):
        load(model, algorithm="fast")
