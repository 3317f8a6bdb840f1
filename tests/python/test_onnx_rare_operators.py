"""Beyond ONNX's node tests: uneven shapes, wide ranges, and the types that ONNX Runtime takes."""

import ml_dtypes
import numpy as np
import pytest
import torch
import torchvision
from helpers import beside_onnx_runtime, model_of, normal
from onnx.reference import ReferenceEvaluator

import tilework.onnx


def run(body, feeds, opset=21, **weights):
    return tilework.onnx.load(model_of(body, "y", opset, feeds=feeds, **weights)).run(feeds)["y"]


@pytest.mark.parametrize(
    "op", ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
)
def test_curves_over_all_of_f32(op):
    steps = np.linspace(0, 1, 5001)
    sizes = [
        np.geomspace(1e-37, 3e38, 20001),
        steps,
        90 * steps,
        1 + (steps - 0.5) / 1e4,
        [np.inf, np.nan],
    ]
    x = np.float32(np.concatenate(sizes) * [[1], [-1]])
    with np.errstate(all="ignore"):
        exact = np.float32(
            getattr(np, op.lower().replace("a", "arc", op[0] == "A"))(x.astype(float))
        )
    y = run(f"y = {op} (x)", {"x": x})
    # The sine and the cosine have an absolute error, which shows at their zeros.
    away = (abs(x) < 1) | (abs(np.log(abs(exact) + 1e-30)) < 3) if op == "Tan" else slice(None)
    np.testing.assert_allclose(y[away], exact[away], rtol=6e-7)
    np.testing.assert_array_equal(np.signbit(y[exact == 0]), np.signbit(exact[exact == 0]))


NARROW = {
    17: ml_dtypes.float8_e4m3fn,
    18: ml_dtypes.float8_e4m3fnuz,
    19: ml_dtypes.float8_e5m2,
    20: ml_dtypes.float8_e5m2fnuz,
    23: ml_dtypes.float4_e2m1fn,
}


@pytest.mark.parametrize("number", NARROW)
@pytest.mark.parametrize("saturate", [0, 1])
def test_every_f16_becomes_a_narrow_float_and_comes_back(number, saturate):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[~np.isnan(x)].astype(np.float32)
    x = np.concatenate([x, np.nextafter(x, np.float32(0))])
    largest = float(ml_dtypes.finfo(NARROW[number]).max)
    exact = (x.clip(-largest, largest) if saturate else x).astype(NARROW[number])
    y = run(f"y = Cast <to={number}, saturate={saturate}> (x)", {"x": x}, 23)
    assert y.dtype == exact.dtype
    np.testing.assert_array_equal(y.view(np.uint8), exact.view(np.uint8))
    np.testing.assert_array_equal(
        run("y = Cast <to=1> (x)", {"x": y}, 23), exact.astype(np.float32)
    )


def test_a_narrow_type_is_moved_but_never_taken_for_its_bytes():
    x = normal(3, 4).astype(ml_dtypes.float8_e5m2)
    np.testing.assert_array_equal(run("y = Transpose (x)", {"x": x}), x.T, strict=True)
    with pytest.raises(tilework.onnx.UnsupportedModelError, match="Neg of a type of 8 bits"):
        run("y = Neg (x)", {"x": x})
    with pytest.raises(TypeError, match="has type uint8; expected float8_e5m2"):
        tilework.onnx.load(model_of("y = Identity (x)", feeds={"x": x})).run(
            {"x": x.view(np.uint8)}
        )


WIDE = [
    "y = MatMul (x, w)",
    "y = MatMul (v, x)",
    "m = Flatten <axis=3> (x)  y = Gemm <transB=1, alpha=0.5, beta=-2.0> (m, w, v)",
    "y = LayerNormalization <axis=2> (x, w, w)",
    "p = Abs (c)  y = BatchNormalization (x, c, c, c, p)",
    "y = LpNormalization <axis=1, p=1> (x)",
    "y = MaxPool <kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 1], ceil_mode=1> (x)",
    "y = Sigmoid (x)",
]


@pytest.mark.parametrize("body", WIDE)
def test_f64(body):
    feeds = {"x": normal(2, 3, 7, 7, dtype=float)}
    weights = {
        name: normal(*shape, dtype=float)
        for name, shape in {"w": (7, 7), "v": (7,), "c": (3,)}.items()
    }
    model = model_of(body, feeds=feeds, **weights)
    (y,) = beside_onnx_runtime(model, feeds)
    assert (y != y.astype(np.float32)).any()


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_products_of_integers_wrap(dtype):
    a, b = (
        (normal(*shape) * 1e8).astype(np.int64).astype(dtype) for shape in ((2, 1, 3, 9), (4, 9, 5))
    )
    np.testing.assert_array_equal(run("y = MatMul (a, b)", {"a": a, "b": b}), a @ b, strict=True)


FORMULAS = [
    "y = LpPool <p=3, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 1],"
    " dilations=[2, 1]> (x)",
    "y = GlobalLpPool <p=1> (x)",
    "y = Hardmax <axis=-3> (x)",
    "y = MeanVarianceNormalization <axes=[1, 3]> (x)",
    "y = Shrink <bias=0.3, lambd=0.7> (x)",
    "y = Det (x)",
    "y = ReverseSequence <batch_axis=0, time_axis=1> (x, lengths)",
    "y = CenterCropPad <axes=[-1, 1]> (x, lengths)",
]


@pytest.mark.parametrize("body", FORMULAS)
def test_formulas(body):
    feeds = {"x": normal(2, 5, 7, 7)}
    beside_onnx_runtime(model_of(body, feeds=feeds, lengths=[4, 2]), feeds)


@pytest.mark.parametrize("attributes", ["sorted=1", "sorted=0", "axis=1", "axis=-1, sorted=0"])
def test_unique(attributes):
    feeds = {"x": np.sign(normal(2, 40, 2)) * np.float32(1.5)}
    beside_onnx_runtime(
        model_of(f"y, a, b, c = Unique <{attributes}> (x)", "y a b c", feeds=feeds), feeds
    )


def test_unique_of_edge_values():
    x = np.float32([np.nan, -0.0, np.inf, 0, -np.nan, -np.inf, -2])
    np.testing.assert_array_equal(run("y = Unique (x)", {"x": x}), np.unique(x))
    assert run("y = Unique (x)", {"x": x[:0]}).shape == (0,)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_deformable_convolution(dtype):
    shapes = {
        "x": (2, 6, 9, 8),
        "w": (4, 3, 3, 2),
        "offsets": (2, 36, 5, 6),
        "b": (4,),
        "mask": (2, 18, 5, 6),
    }
    feeds = {name: normal(*shape, dtype=dtype) * 2 for name, shape in shapes.items()}
    attributes = "group=2, offset_group=3, strides=[2, 1], pads=[1, 0, 1, 0], dilations=[1, 2]"
    y = run(f"y = DeformConv <{attributes}> (x, w, offsets, b, mask)", feeds)
    x, w, offsets, b, mask = map(torch.tensor, feeds.values())
    exact = torchvision.ops.deform_conv2d(x, offsets, w, b, (2, 1), (1, 0), (1, 2), mask)
    np.testing.assert_allclose(y, exact, atol=500 * np.finfo(dtype).eps)


def test_columns_to_an_image():
    x = normal(2, 18, 30)
    body = "y = Col2Im <strides=[2, 1], pads=[1, 0, 1, 0], dilations=[1, 2]> (x, image, block)"
    exact = torch.nn.functional.fold(torch.tensor(x), (9, 8), (3, 2), (1, 2), (1, 0), (2, 1))
    np.testing.assert_allclose(run(body, {"x": x}, image=[9, 8], block=[3, 2]), exact, atol=1e-6)


@pytest.mark.parametrize(("queries", "values", "decays"), [(4, 2, 2), (2, 6, 6 * 20)])
def test_linear_attention_over_several_strips(queries, values, decays):
    feeds = {
        "q": normal(2, 9, queries * 20),
        "k": normal(2, 9, 40, seed=1) / 5,
        "v": normal(2, 9, values * 70),
        "past": normal(2, values, 20, 70),
        "decay": -abs(normal(2, 9, decays)) / 4,
        "beta": abs(normal(2, 9, values)) / 2,
    }
    heads = f"q_num_heads={queries}, kv_num_heads=2, v_num_heads={values * (values > 2)}"
    model = model_of(
        f"y, now, all = LinearAttention <{heads}> ({', '.join(feeds)})",
        "y now all",
        29,
        feeds=feeds,
    )
    found = tilework.onnx.load(model).run(feeds).values()
    for y, exact in zip(found, ReferenceEvaluator(model).run(None, feeds), strict=True):
        np.testing.assert_allclose(y, exact, atol=1e-5, strict=True)


def test_experts_with_uneven_loads():
    x, w = normal(150, 33), normal(5, 21, 33)
    groups = np.minimum(abs(normal(150, 2) * 1.5).astype(int), 4)
    body = "y = GroupedMatMul <transB=1> (x, w, groups)"
    y = run(body, {"x": x, "groups": groups}, 29, w=w)
    np.testing.assert_allclose(y, np.einsum("mk,msnk->msn", x, w[groups]), atol=1e-5)
    for shift in (-1, 1):
        with pytest.raises(IndexError):
            run(body, {"x": x, "groups": groups + shift}, 29, w=w)


@pytest.mark.parametrize("start", [-1, 4])
def test_a_cache_is_not_written_beyond_its_ends(start):
    feeds = {"cache": normal(1, 5, 3), "new": normal(1, 2, 3), "at": np.array([start])}
    with pytest.raises(IndexError):
        run("y = TensorScatter (cache, new, at)", feeds, 24)
