"""Weights of 4 and 8 bits in blocks: ONNX's operators beside ONNX Runtime's, and `tw.Linear`."""

import copy
import pickle

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import FLOATS, ROOT, model_of, normal

import tilework as tw
from tilework.onnx import UnsupportedModelError, load


def whole(shape, dtype=np.uint8, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def agrees(model, feeds, tolerance=2e-6):
    """Returns the operators that did the work."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    session = load(model)
    for ours, theirs in zip(session.run(feeds).values(), expected, strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * abs(theirs).max())
    return [node.op for node in session.profile(feeds)]


def layer(name, depth, columns, bits=4, size=32, level=0, rest=""):
    """The text of a product, with a place for its input, and its weights."""
    blocks, seed = -(-depth // size), ord(name)
    weights = {
        f"{name}_codes": whole((columns, blocks, size * bits // 8), seed=seed),
        f"{name}_scales": normal(columns, blocks, seed=seed) / 2**bits,
    }
    sizes = f"K={depth}, N={columns}, bits={bits}, block_size={size}, accuracy_level={level}"
    return f"com.microsoft.MatMulNBits <{sizes}> ({{}}, {name}_codes, {name}_scales{rest})", weights


@pytest.mark.parametrize("zeros", [None, "packed", "floats"])
@pytest.mark.parametrize(
    ("bits", "size", "depth"), [(4, 32, 96), (4, 16, 75), (4, 128, 300), (8, 32, 70), (2, 32, 160)]
)
def test_matmul_n_bits(bits, size, depth, zeros):
    if zeros == "floats" and bits != 4:
        pytest.skip("ONNX Runtime takes float zero points with 4 bits only")
    blocks = -(-depth // size)
    text, weights = layer(
        "w", depth, 45, bits, size, rest=f', {"z" if zeros else chr(34) * 2}, "", b'
    )
    weights["w_scales"] = weights["w_scales"].ravel()
    if zeros:
        packed = whole(45 * -(-blocks * bits // 8))
        weights["z"] = packed if zeros == "packed" else 8 + 3 * normal(45, blocks)
    feeds = {"x": normal(2, 7, depth)}
    model = model_of("y = " + text.format("x"), feeds=feeds, b=normal(45), **weights)
    assert agrees(model, feeds) == ["MatMulNBits"]


def test_accuracy_level_4_rounds_each_block_of_a_row_by_itself():
    x = normal(3, 256)
    x[:, :32] *= 1000
    results = []
    for level in (0, 4):
        text, weights = layer("w", 256, 40, level=level)
        weights["w_scales"][:, 0] = 0
        model = model_of("y = " + text.format("x"), feeds={"x": x}, **weights)
        results.append(load(model).run({"x": x})["y"])
    assert 1e-4 < np.linalg.norm(results[0] - results[1]) / np.linalg.norm(results[0]) < 1e-2


@pytest.mark.parametrize("gate", ["s = Sigmoid (g) a = Mul (g, s)", "a = Gelu (g)"])
def test_a_gated_layer_is_three_products(gate):
    (g, first), (u, second), (d, third) = layer("g", 64, 96), layer("u", 64, 96), layer("d", 96, 64)
    body = f"""g = {g.format("x")} u = {u.format("x")} {gate} h = Mul (a, u)
        d = {d.format("h")} e = Add (d, b) y = Add (x, e)"""
    feeds = {"x": normal(2, 5, 64)}
    model = model_of(body, feeds=feeds, b=normal(64), **first, **second, **third)
    assert agrees(model, feeds) == ["MatMulNBits"] * 3


@pytest.mark.parametrize("exact_in", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_table_that_is_also_a_weight_is_held_once(exact_in):
    text, weights = layer("w", 512, 4000)
    weights["w_scales"] = weights["w_scales"].astype(exact_in).astype(np.float32)
    body = f"""table = Reshape (w_codes, rows)
        x = com.microsoft.GatherBlockQuantized <block_size=32> (table, ids, w_scales)
        y = {text.format("x")}"""
    feeds = {"ids": np.array([[3999, 0, -7]])}
    model = model_of(body, "x y", feeds=feeds, rows=[4000, 256], **weights)
    assert agrees(model, feeds) == ["GatherBlockQuantized", "MatMulNBits"]
    session = load(model, memory_limit=2_400_000, threads=1)  # the codes are 1 MB
    assert session.run(feeds)["y"].shape == (1, 3, 4000)
    with pytest.raises(IndexError, match="is 4000; expected it in"):
        session.run({"ids": np.array([[4000]])})


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits", "shape", "gathered", "quantised"),
    [
        (np.uint8, 4, (90, 40), 0, 1),
        (np.uint8, 8, (90, 80), 0, 1),
        (np.uint8, 4, (9, 3, 24), 0, 2),
        (ml_dtypes.int4, 4, (90, 80), 0, 1),
        (ml_dtypes.uint4, 4, (90, 80), 0, 1),
        (ml_dtypes.int4, 4, (35, 9, 15), 1, 0),
    ],
)
def test_gather_block_quantized(dtype, bits, shape, gathered, quantised, has_zeros):
    per_byte = 8 // bits if dtype == np.uint8 else 1
    terms = [*shape[:-1], shape[-1] * per_byte]
    terms[quantised] = -(-terms[quantised] // 16)
    weights = {"data": whole(shape, dtype), "scales": normal(*terms)}
    if has_zeros:
        weights["zeros"] = whole([*terms[:-1], -(-terms[-1] // per_byte)], dtype)
    sizes = f"bits={bits}, block_size=16, gather_axis={gathered}, quantize_axis={quantised}"
    inputs = "data, ids, scales" + ", zeros" * has_zeros
    feeds = {"ids": np.int32([[8, 0], [-2, 3]])}
    body = f"y = com.microsoft.GatherBlockQuantized <{sizes}> ({inputs})"
    operators = agrees(model_of(body, feeds=feeds, **weights), feeds)
    assert operators == ["GatherBlockQuantized"] or len(shape) > 2


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize(
    ("product", "axis", "size"),
    [
        ("y = MatMul (x, w)", 0, 32),
        ("y = MatMul (x, w)", 0, 0),
        ("t = Transpose (w) y = MatMul (x, t)", 1, 16),
        ("y = Gemm <transB=1> (x, w, b)", 1, 64),
        ("y = Gemm <transB=1> (x, w, b)", 1, 0),
    ],
)
def test_a_product_takes_the_codes_of_a_dequantize_linear(product, axis, size, dtype, has_zeros):
    shape = [62, 62]
    shape[axis] = 150
    terms = [-(-n // size) if i == axis else n for i, n in enumerate(shape)] if size else [62]
    weights = {"q": whole(shape, dtype), "s": normal(*terms), "b": normal(62)}
    weights |= {"z": whole(terms, dtype, 1)} if has_zeros else {}
    attributes = f"axis={axis}, block_size={size}" if size else f"axis={1 - axis}"
    body = f"w = DequantizeLinear <{attributes}> (q, s{', z' * has_zeros}) {product}"
    feeds = {"x": normal(9, 150)}
    assert agrees(model_of(body, feeds=feeds, **weights), feeds) == ["MatMulNBits"]


@pytest.mark.parametrize(
    ("shape", "axis", "size"), [((150, 61), 0, 32), ((150, 62), 1, 16), ((150, 62), 0, 24)]
)
def test_other_blocks_are_dequantised(shape, axis, size):
    terms = [-(-n // size) if i == axis else n for i, n in enumerate(shape)]
    body = f"w = DequantizeLinear <axis={axis}, block_size={size}> (q, s) y = MatMul (x, w)"
    feeds = {"x": normal(9, 150)}
    agrees(model_of(body, feeds=feeds, q=whole(shape, ml_dtypes.int4), s=normal(*terms)), feeds)


def test_4_bits_are_never_taken_for_8():
    weights = {"s": np.float32(1), "z": np.zeros((), ml_dtypes.int4)}
    feeds = {"x": np.float32([-100, 3, 100])}
    y = load(model_of("y = QuantizeLinear (x, s, z)", feeds=feeds, **weights)).run(feeds)["y"]
    assert (y.dtype, y.astype(int).tolist()) == (ml_dtypes.int4, [-8, 3, 7])
    with pytest.raises(UnsupportedModelError, match="Add"):
        load(model_of("y = Add (z, z)", feeds=feeds, **weights))


@pytest.mark.parametrize(
    ("old", "new", "changes", "message"),
    [
        ("block_size=32", "block_size=40", {}, "block_size is 40; expected a positive multiple"),
        ("block_size=32", "block_size=0", {}, "block_size is 0"),
        ("K=64", "K=60", {}, "expected a last axis of 60"),
        ("bits=4", "bits=3", {}, "MatMulNBits with bits=3"),
        ("bits=4", "bits=8", {}, "expected 64 codes of 8 bits"),
        ("", "", {"w_scales": normal(5, 3)}, r"\[5, 3\]"),
        ("", "", {"w_scales": np.full((5, 2), np.nan, np.float32)}, "scales has an infinity or a"),
    ],
)
def test_bad_weights_are_refused(old, new, changes, message):
    text, weights = layer("w", 64, 5)
    feeds = {"x": normal(64)}
    model = model_of("y = " + text.format("x").replace(old, new), feeds=feeds, **weights | changes)
    with pytest.raises(ValueError, match=message):
        load(model).run(feeds)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("bits", "size", "depth"), [(4, 32, 101), (8, 16, 64), (4, 256, 33)])
def test_linear(bits, size, depth, dtype):
    weight, bias = normal(50, depth, dtype=dtype), normal(50, dtype=dtype)
    linear = tw.Linear(weight, bias, activation=("leaky_relu", 0.5), bits=bits, block_size=size)
    step = abs(weight).max().astype(float) / 2 ** (bits - 1)
    error = abs(linear.weight.astype(float) - weight.astype(float))
    assert error.max() < 1.6 * step
    assert error.mean() < 0.3 * step
    x, residual = normal(2, 9, depth, dtype=dtype), normal(2, 9, 50, dtype=dtype)
    rounded = tw.Linear(weight.astype(np.float32), bits=bits, block_size=size).weight.astype(float)
    sums = x.astype(float) @ rounded.T + bias.astype(float) + residual.astype(float)
    scale = abs(x).astype(float) @ abs(rounded.T) + 1
    y = linear(x, residual=residual)
    assert tw.precision.compare(y, np.where(sums < 0, sums / 2, sums), scale).passed
    assert linear(x, residual=residual, out=residual) is residual
    np.testing.assert_array_equal(residual, y)
    for other in (pickle.loads(pickle.dumps(linear)), copy.deepcopy(linear)):
        np.testing.assert_array_equal(other(x[1, ::-2]), linear(x)[1, ::-2])


def test_linear_on_tensors_and_with_8_bit_activations():
    weight, x = normal(40, 128), torch.from_numpy(normal(3, 128))
    exact, fast = tw.Linear(weight, bits=4), tw.Linear(weight, bits=4, int8_activations=True)
    assert 1e-4 < (exact(x) - fast(x)).norm() / exact(x).norm() < 1e-2
    exact(x.requires_grad_()).sum().backward()
    np.testing.assert_allclose(x.grad[0], exact.weight.sum(0), atol=1e-5)
    assert tw.Linear(np.zeros((2, 0), np.float32), [1, 2], bits=4)([]).tolist() == [1, 2]
    assert tw.Linear(np.zeros((1, 3), np.float32), bits=8)([1, 2, 3]).tolist() == [0]


def test_a_linear_pickle_of_format_2_opens():
    linear = pickle.loads((ROOT / "tests/python/data/linear_format_2.pickle").read_bytes())
    assert linear.weight.tolist() == [[-8, 3, 1], [0.5, -4, 2]]
    assert linear([[1, 2, 3]]).tolist() == [[1.5, -1.25]]


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        ([[1]], {"bits": 3}, "bits is 3; expected None, 4 or 8"),
        ([[1]], {"bits": 4, "block_size": 8}, "block_size is 8"),
        ([[1]], {"int8_activations": True}, "without bits"),
        ([[np.inf]], {"bits": 4}, "weight has an infinity"),
        ([1], {"bits": 4}, "expected rank 2"),
    ],
)
def test_linear_refuses(weight, options, message):
    with pytest.raises(ValueError, match=message):
        tw.Linear(weight, **options)
