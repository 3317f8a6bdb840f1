"""Quantised models: what their groups become, what they compute, and what is refused."""

import itertools

import numpy as np
import onnxruntime
import pytest
from helpers import model_of, normal, parse
from onnx.reference import ReferenceEvaluator

import tilework as tw
import tilework.onnx

RANDOM = np.random.default_rng(0)


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def powers_of_two(*shape, least=-9):
    """With these as scales, the float graph is exact too, and ties are frequent."""
    return np.float32(2.0 ** RANDOM.integers(least, least + 3, shape))


CONSTANTS = {
    "s": np.float32(2**-4),
    "t": np.float32(2**-2),
    "z": np.int8(-7),
    "u": np.uint8(131),
    "low": np.float32(-1.3),
    "high": np.float32(6),
    "ws": (WEIGHT_SCALES := powers_of_two(6)),
    "wz": integers(np.int8, 6) // 16,
    "bs": WEIGHT_SCALES * np.float32(2**-4),
    "k": integers(np.int8, 6, 4, 3, 3),
    "m": integers(np.int8, 8, 6),
    "mt": integers(np.int8, 6, 8),
    "b": integers(np.int16, 6).astype(np.int32),
    "fb": np.float32([0.5, -1, 2, 0, -0.25, 3]),
    "blocks": powers_of_two(2, 6),
    "rows": np.array([-1, 8]),
    "planes": np.array([2, 3]),
    "twice": np.float32([1, 1, 2, 2]),
}
ENTER = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)"
FILTER = "w = DequantizeLinear<axis=0>(k, ws, wz)"
AGAIN = "e = QuantizeLinear(a, s, u) f = DequantizeLinear(e, s, u)"
ROWS = "r = Reshape(d, rows)"
# What lies between `d` and `v`, and the nodes that then run between the two conversions.
GROUPS = [
    (
        f"{FILTER} c = DequantizeLinear<axis=0>(b, bs) v = Conv<pads=[1,0,2,1]>(d, w, c)",
        "QLinearConv",
    ),
    (f"{FILTER} c = DequantizeLinear<axis=0>(b, ws) v = Conv(d, w, c)", "QLinearConv"),
    (f"{FILTER} c = Conv<strides=[2,1]>(d, w, fb) v = Clip(c, low, high)", "QLinearConv"),
    (f"{FILTER} c = Conv(d, w) v = LeakyRelu<alpha=0.25>(c)", "QLinearConv QuantizeLinear"),
    ("w = DequantizeLinear(m, ws, wz) v = MatMul(d, w)", "QLinearMatMul"),
    ("w = DequantizeLinear(m, ws) p = MatMul(d, w) e = Add(p, fb) v = Relu(e)", "QLinearMatMul"),
    ("w = DequantizeLinear<axis=0>(mt, ws) n = Transpose(w) v = MatMul(d, n)", "QLinearMatMul"),
    (f"{ROWS} w = DequantizeLinear<axis=0>(mt, ws) v = Gemm<transB=1>(r, w, fb)", "QLinearMatMul"),
    ("n = Transpose<perm=[0,1,3,2]>(d) v = MatMul(d, n)", "QLinearMatMul"),
    (
        "w = DequantizeLinear<axis=0>(mt, ws) n = Transpose<perm=[0,1,3,2]>(d) v = MatMul(w, n)",
        "DequantizeLinear MatMul QuantizeLinear",
    ),
    (
        "w = DequantizeLinear<axis=0, block_size=4>(m, blocks) v = MatMul(d, w)",
        "DequantizeLinear MatMul QuantizeLinear",
    ),
    ("a, c = Split<axis=1, num_outputs=2>(d) e = Add(a, c) v = Relu(e)", "QLinearAdd"),
    (
        f"a = GlobalAveragePool(d) {AGAIN} v = Mul(d, f)",
        "QLinearAveragePool QLinearMul",
    ),
    ("a = ReduceMean(d, planes) v = Flatten(a)", "QLinearAveragePool"),
    ("v = AveragePool<kernel_shape=[2,2], pads=[1,1,0,1]>(d)", "QLinearAveragePool"),
    ("v = MaxPool<kernel_shape=[3,2], strides=[2,1]>(d)", "LookUp MaxPool"),
    ('v = Resize<mode="nearest">(d, , twice)', "Resize LookUp"),
    (
        f"a = Sigmoid(d) {AGAIN} v = Mul(d, f)",
        "LookUp",
    ),
    ("a = Abs(d) v = Concat<axis=1>(a, d)", "LookUp LookUp"),
    ("v = Softmax(d)", "DequantizeLinear Softmax QuantizeLinear"),
]


def nodes_run(session, inputs):
    moves = ("Identity", "Concat", "Reshape", "Flatten")
    return [step.op for step in session.profile(inputs) if step.op not in moves]


@pytest.mark.parametrize("shape", ["float[2, 4, 8, 8] x", "float[N, C, H, W] x", "float[] x"])
@pytest.mark.parametrize(("body", "nodes"), GROUPS)
def test_a_group(body, nodes, shape):
    text = f"{ENTER} {body} o = QuantizeLinear(v, t, u) y = DequantizeLinear(o, t, u)"
    model = parse(text, 21, shape, **CONSTANTS)
    inputs, session = {"x": 3 * normal(2, 4, 8, 8)}, tilework.onnx.load(model)
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    assert len(np.unique(expected)) > 1
    np.testing.assert_array_equal(session.run(inputs)["y"], expected, strict=True)
    assert nodes_run(session, inputs) == ["QuantizeLinear", *nodes.split(), "DequantizeLinear"]


def as_written(model, inputs):
    """ONNX Runtime's result, with none of its own rewrites."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)[0]


@pytest.mark.parametrize(
    "factors",
    [
        {"s": -1},
        {"t": -1},
        {"s": 0},
        {"t": 0},
        {"ws": [1, 0, -1, 0, -1, 1], "bs": [1, 0, -1, 1, 1, 0]},
    ],
    ids=str,
)
@pytest.mark.parametrize("body", [body for body, _ in GROUPS])
def test_a_group_with_zero_or_negative_scales(body, factors):
    constants = CONSTANTS | {name: CONSTANTS[name] * np.float32(f) for name, f in factors.items()}
    text = f"{ENTER} {body} y = QuantizeLinear(v, t, u)"
    model = parse(text, 21, "float[2, 4, 8, 8] x", "uint8[] y", **constants)
    inputs = {"x": 3 * normal(2, 4, 8, 8)}
    y = tilework.onnx.load(model).run(inputs)["y"]
    np.testing.assert_array_equal(y, as_written(model, inputs), strict=True)


@pytest.mark.parametrize("scale", [0, -0.5, [0, -0.5, 2]])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_quantising_by_a_zero_or_negative_scale(scale, dtype):
    scale, x = np.float32(scale), np.float32([[-3, -0.5, 0, 1, 700]] * 3)
    zero, output = np.full(scale.shape, 10, dtype), f"{np.dtype(dtype).name}[] y"
    model = parse("y = QuantizeLinear<axis=0>(x, s, z)", 21, "float[] x", output, s=scale, z=zero)
    expected = as_written(model, {"x": x})
    np.testing.assert_array_equal(tilework.onnx.load(model).run({"x": x})["y"], expected)
    y = tw.call("QuantizeLinear", x=x, scale=scale, zero_point=zero, axis=0)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("y_scale", [0, -64, 64])
@pytest.mark.parametrize("a_scale", [-0.5, [0.5, 0, -1]])
def test_a_product_with_zero_or_negative_scales(a_scale, y_scale):
    a, b = integers(np.int8, 3, 9), integers(np.int8, 9, 4)
    a_scale, b_scale = np.float32(a_scale), np.float32([1, 0, -2, 0.25])
    with np.errstate(all="ignore"):
        steps = a.astype(int) @ b * a_scale.reshape(-1, 1) * b_scale / y_scale
    given = {"a": a, "a_scale": a_scale, "b": b, "b_scale": b_scale, "y_scale": np.float32(y_scale)}
    y = tw.call("QLinearMatMul", **given, y_zero_point=np.array(3, np.int8))
    np.testing.assert_array_equal(y, np.rint(np.nan_to_num(steps, nan=-np.inf)).clip(-131, 124) + 3)


@pytest.mark.parametrize(
    ("sums", "scale", "bias", "node"),
    [
        ("MatMulInteger(q, m, qz, wz)", "ws", "fb", "QLinearMatMul"),
        ("ConvInteger<pads=[1,1,1,1]>(q, k, qz, z)", "s", "channels", "QLinearConv"),
    ],
)
def test_dynamic_quantisation(sums, scale, bias, node):
    text = f"""q, qs, qz = DynamicQuantizeLinear(x) i = {sums} f = Cast<to=1>(i)
        both = Mul(qs, {scale}) p = Mul(f, both) e = Add({bias}, p) y = Tanh(e)"""
    model = parse(text, 21, **CONSTANTS, channels=CONSTANTS["fb"].reshape(1, 6, 1, 1))
    inputs, session = {"x": (normal(2, 4, 9, 8) + 0.5) / 20}, tilework.onnx.load(model)
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_allclose(session.run(inputs)["y"], expected, 0, 3e-7)
    assert nodes_run(session, inputs) == ["DynamicQuantizeLinear", node]


@pytest.mark.parametrize("axes", [1, 3])
def test_other_numbers_of_axes(axes):
    inputs = {"x": integers(np.uint8, 2, 4, *[5, 6, 4][:axes])}
    window = f"group=2, pads={[1, 0, 2, 0, 1, 1][: 2 * axes]}, strides={[2, 1, 1][:axes]}"
    filter = integers(np.int8, 6, 2, *[3, 2, 2][:axes])
    model = parse(
        f"y = ConvInteger<{window}>(x, k, u)",
        21,
        "uint8[] x",
        "int32[] y",
        k=filter,
        u=np.uint8(99),
    )
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_array_equal(tilework.onnx.load(model).run(inputs)["y"], expected, strict=True)


def test_scales_by_row_and_by_matrix():
    a, b = integers(np.uint8, 2, 5, 33), integers(np.int8, 2, 33, 7)
    for left, right in itertools.product([(), (5,), (2, 5, 1)], [(), (7,), (1, 7), (2, 1, 7)]):
        a_zero, b_zero = integers(np.uint8, *left), integers(np.int8, *right)
        a_scale, b_scale = powers_of_two(*left, least=-4), powers_of_two(*right)
        down = (..., None) if len(left) == 1 else ...
        sums = (a - a_zero.astype(int)[down]) @ (b - b_zero.astype(int))
        expected = np.clip(np.rint(sums * a_scale[down] * b_scale / 2) - 3, -128, 127)
        given = {"a": a, "a_scale": a_scale, "a_zero_point": a_zero, "y_scale": 2}
        given |= {"b": b, "b_scale": b_scale, "b_zero_point": b_zero}
        y = tw.call("QLinearMatMul", **given, y_zero_point=np.array(-3, np.int8))
        np.testing.assert_array_equal(y, expected)


def test_a_bias_near_the_limit_does_not_wrap():
    a, b = np.full((1, 600), 255, np.uint8), np.tile(np.int8([127, -128]), (600, 1))
    bias, one = np.int32([2**31 - 1, -(2**31)]), np.float32(1)
    y = tw.call("QLinearMatMul", a=a, a_scale=one, b=b, b_scale=one, bias=bias)
    np.testing.assert_allclose(y, a.astype(int) @ b + bias, 2e-7)


def test_sums_that_could_overflow():
    a, b, one = (
        np.full((1, 70000), 255, np.uint8),
        np.full((70000, 1), -128, np.int8),
        np.float32(1),
    )
    with pytest.raises(ValueError, match="each sum has 70000 products; expected at most 33025"):
        tw.call("QLinearMatMul", a=a, a_scale=one, b=b, b_scale=one, y_scale=one)
    # ONNX lets bare sums wrap, but not a float product.
    assert tw.call("MatMulInteger", a=a, b=b) == (a.astype(int) @ b).astype(np.int32)
    text = "d = DequantizeLinear(x, s) w = DequantizeLinear(b, s) y = MatMul(d, w)"
    session = tilework.onnx.load(parse(text, 21, "uint8[1, 70000] x", s=one, b=b))
    np.testing.assert_allclose(session.run({"x": a})["y"], a.astype(int) @ b, 1e-4)
    assert nodes_run(session, {"x": a}) == ["DequantizeLinear", "DequantizeLinear", "MatMul"]


@pytest.mark.parametrize("bad", [-np.inf, np.inf, np.nan])
def test_bad_scales_are_refused_by_name(bad):
    x, one, several = integers(np.int8, 2, 3), np.float32(1), np.float32([1, bad, 2])
    product = {"a": x, "a_scale": one, "b": x.T[:, [0, 1, 0]], "b_scale": one, "y_scale": one}
    for op, name, given in [
        ("QuantizeLinear", "scale", {"x": normal(2, 3), "scale": np.float32(bad)}),
        ("QuantizeLinear", "scale", {"x": normal(2, 3), "scale": several}),
        ("DequantizeLinear", "scale", {"x": x, "scale": np.array(bad, np.float16)}),
        ("QLinearMatMul", "a_scale", product | {"a_scale": several[:2]}),
        ("QLinearMatMul", "b_scale", product | {"b_scale": several}),
        ("QLinearMatMul", "y_scale", product | {"y_scale": np.float32(bad)}),
    ]:
        with pytest.raises(ValueError, match=f"{op}: {name} has the value .*expected finite"):
            tw.call(op, **given)
        with pytest.raises(ValueError, match=f"{op}.: {name} has the value"):
            tw.Graph().add(op, **given)


def test_scales_must_fit_their_axis():
    x = normal(2, 5)
    with pytest.raises(ValueError, match=r"scale has shape \[2\]; expected one element, or \[5\]"):
        tw.call("QuantizeLinear", x=x, scale=np.float32([1, 2]))
    with pytest.raises(ValueError, match=r"expected one element, or \[2, 3\] for axis 1"):
        tw.call("QuantizeLinear", x=x, scale=np.ones((2, 2), np.float32), block_size=2)
    with pytest.raises(ValueError, match=r"zero_point has shape \[2\]; expected \[5\]"):
        tw.call("QuantizeLinear", x=x, scale=abs(x[0]), zero_point=np.int8([1, 2]))


@pytest.mark.parametrize("scale", [np.float32(2), np.full(9, 2, np.float32)])
def test_rounding_and_special_values(scale):
    x = np.float32([[1, 3, -1, -5, 1e9, -1e9, np.inf, -np.inf, np.nan]])
    y = tw.call("QuantizeLinear", x=x, scale=scale, zero_point=np.full(scale.shape, 5, np.int8))
    assert y.tolist() == [[5, 7, 5, 3, 127, -128, 127, -128, 0]]


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize(("size", "at"), [(3, 1), (70001, 0), (70001, 40000), (70001, -1)])
def test_no_dynamic_scale_spans_a_value_that_is_not_finite(bad, size, at):
    x = normal(size)
    x[at] = bad
    with pytest.raises(ValueError, match=rf"x has the value {bad}; expected finite values"):
        tw.call("DynamicQuantizeLinear", x=x)


@pytest.mark.parametrize("shift", [-9, 0.5, 9])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, 1:], np.s_[:1, :1], np.s_[:0]])
def test_the_dynamic_range_is_that_of_the_view(shift, view):
    x = normal(301, 199) + np.float32(shift)
    x[7, 0] = 2 * shift + 7
    for part in (x[view], x[view].T):
        _, scale, zero = tw.call("DynamicQuantizeLinear", x=part)
        low, high = part.min(initial=0), part.max(initial=0)
        assert scale == ((high - low) / np.float32(255) or 1)
        assert zero == np.rint(-low / scale)


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_depthwise_layers_take_the_dot_product_of_bytes(stride):
    x, w = integers(np.uint8, 1, 24, 9, 9), integers(np.int8, 24, 1, 3, 3)
    body = f"y = QLinearConv <group = 24, strides = [{stride}, {stride}]> (x, s, u, w, s, i, t, u)"
    terms = {"s": np.float32(0.25), "t": np.float32(16), "u": np.uint8(99), "i": np.int8(0)}
    plan = (
        tilework.onnx.load(model_of(body, feeds={"x": x}, w=w, **terms)).profile({"x": x})[0].plan
    )
    has_dots = tw.instruction_set() in ("avx512_vnni", "avx512_bf16", "neon_dot")
    assert ("depthwise by dot products" in plan) == (has_dots and stride < 3)


def test_weights_stay_in_8_bits():
    b = integers(np.int8, 512, 512) // 2
    text = f"{ENTER} w = DequantizeLinear(b, s) y = MatMul(d, w)"
    model = parse(text, 21, "float[1, 512] x", b=b, s=CONSTANTS["s"], z=CONSTANTS["z"])
    session = tilework.onnx.load(model)
    assert "DequantizeLinear" not in session.to_graphviz()
    x = np.round(16 * normal(1, 512)) / 16
    np.testing.assert_array_equal(session.run({"x": x})["y"], x @ b / 16)


@pytest.mark.parametrize("channels", [34, 1826, 1828])
def test_3x3_layers_are_exact_at_the_extremes_and_at_each_new_size(channels):
    """Winograd's sums are four times as large, and a small image unpacks its filter."""
    w = integers(np.int8, 19, channels, 3, 3)
    w[0], w[1] = -128, 127
    images = [integers(np.uint8, 2, channels, *size) for size in [(11, 14), (3, 3), (12, 9)]]
    images[0][0] = 255
    session = tilework.onnx.load(model_of("y = ConvInteger (x, w)", feeds={"x": images[0]}, w=w))
    for x in images:
        windows = np.lib.stride_tricks.sliding_window_view(np.float64(x), (3, 3), (2, 3))
        expected = np.einsum("nchwij,ocij->nohw", windows, np.float64(w), optimize=True)
        np.testing.assert_array_equal(session.run({"x": x})["y"], expected)
    transforms = tw.instruction_set() in ("avx2", "avx512") and channels < 1828
    assert ("winograd" in session.profile({"x": images[0]})[-1].plan) == transforms
