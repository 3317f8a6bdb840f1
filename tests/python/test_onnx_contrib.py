"""What ONNX Runtime's optimiser and quantisers write, beside ONNX Runtime."""

import numpy as np
import pytest
import torch
from helpers import beside_onnx_runtime, model_of, normal

import tilework.onnx

f32, u8, i8 = np.float32, np.uint8, np.int8


def codes(*shape, dtype=u8, seed=0):
    """Signed weights take 7 bits, with which ONNX Runtime's sums cannot saturate."""
    low, high = (0, 256) if dtype == u8 else (-64, 64)
    return np.random.default_rng([seed, *shape]).integers(low, high, shape, dtype)


def model_with(op, attributes, inputs, outputs=1, fed=1):
    """The inputs after the first `fed` are constants."""
    named = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    names = ", ".join(f"x{i}" if x is not None else '""' for i, x in enumerate(inputs))
    results = [f"y{i}" for i in range(outputs)]
    body = f"{', '.join(results)} = com.microsoft.{op} <{attributes}> ({names})".replace("<>", "")
    feeds = dict(list(named.items())[:fed])
    return model_of(body, " ".join(results), feeds=feeds, **dict(list(named.items())[fed:])), feeds


def agree(*arguments, atol=2e-5, **options):
    return beside_onnx_runtime(*model_with(*arguments, **options), atol)


MASKS = [
    None,
    np.int32([7, 3]),
    np.int32([7, 6, 0, 2]),
    (np.arange(7) < [[7], [4]]).astype(np.int32),
    (normal(2, 7, 7) > -0.5).astype(np.int32),
]


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    agree("Attention", "num_heads=3", [normal(2, 7, 20), normal(20, 72) / 4, normal(72), mask])


def test_attention_with_a_past_or_unequal_sizes():
    x, weights, bias = normal(2, 4, 20), normal(20, 72) / 4, normal(72)
    agree(
        "Attention",
        "num_heads=3, unidirectional=1",
        [x, weights, bias, MASKS[3], normal(2, 2, 3, 3, 8)],
        2,
    )
    sizes = "num_heads=3, scale=0.2, qkv_hidden_sizes=[18, 18, 36]"
    agree("Attention", sizes, [x, weights, bias, None, None, normal(1, 3, 4, 4)])


def test_quantised_attention():
    weights = codes(20, 72, dtype=i8)
    inputs = [
        codes(2, 7, 20),
        weights,
        normal(72),
        f32(0.01),
        abs(normal(72)) / 200,
        MASKS[1],
        u8(120),
        np.zeros(72, i8),
    ]
    agree("QAttention", "num_heads=3", inputs)


@pytest.mark.parametrize("whole", [False, True])
def test_embeddings(whole):
    ids = np.int32(codes(2, 7) % 30)
    more = [MASKS[3], ids[::-1] % 9] if whole else [None, None]
    tables = [normal(30, 16), normal(9, 16), normal(2, 16) if whole else None]
    inputs = [ids, ids % 2 if whole else None, *tables, normal(16), normal(16, seed=1), *more]
    agree("EmbedLayerNormalization", "epsilon=1e-5", inputs, 3)


@pytest.mark.parametrize(
    ("attributes", "a", "b"),
    [
        ("alpha=-0.5, transB=1", (2, 3, 5), (2, 4, 5)),
        ("transA=1", (5, 3), (2, 5, 4)),
        ("transBatchA=1, transBatchB=1, transB=1", (3, 2, 6, 5), (4, 2, 6, 5)),
        ("transA=1", (5,), (5, 4)),
    ],
)
def test_fused_matmul(attributes, a, b):
    agree("FusedMatMul", attributes, [normal(*a), normal(*b)], fed=2)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Relu", ""),
        ("Tanh", ""),
        ("LeakyRelu", "0.2"),
        ("Clip", "-1.0, 0.5"),
        ("HardSigmoid", "0.3, 0.4"),
    ],
)
def test_fused_conv(name, parameters):
    attributes = (
        f'pads=[1, 0, 2, 1], group=2, activation="{name}"'
        + f", activation_params=[{parameters}]" * bool(parameters)
    )
    agree(
        "FusedConv",
        attributes,
        [normal(2, 4, 6, 5), normal(6, 2, 3, 2), normal(6), normal(2, 6, 7, 5)],
    )


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"LeakyRelu", activation_alpha=0.3',
        '"HardSigmoid", activation_alpha=0.3, activation_beta=0.1',
    ],
)
def test_fused_gemm(activation):
    agree(
        "FusedGemm",
        f"transB=1, alpha=0.5, beta=2.0, activation={activation}",
        [normal(3, 5), normal(4, 5), normal(4)],
    )


def test_quick_gelu():
    agree("QuickGelu", "", [normal(3, 50) * 4])


@pytest.mark.parametrize("last", [0, 1])
def test_group_norm(last):
    x, scale, shift = normal(2, 6, 6, 6), normal(6), normal(6, seed=1)
    model, feeds = model_with(
        "GroupNorm", f"groups=2, activation=1, channels_last={last}", [x, scale, shift]
    )
    image = torch.tensor(x).movedim(-1 if last else 1, 1)
    exact = torch.nn.functional.silu(
        torch.group_norm(image, 2, torch.tensor(scale), torch.tensor(shift))
    )
    np.testing.assert_allclose(
        tilework.onnx.load(model).run(feeds)["y0"], exact.movedim(1, -1 if last else 1), atol=1e-5
    )


@pytest.mark.parametrize("columns", [(), (24,)])
def test_products_to_floats(columns):
    b, scale, zero = (
        codes(40, 24, dtype=i8),
        abs(normal(*columns)) / 50,
        codes(*columns, dtype=i8) // 8,
    )
    agree(
        "MatMulIntegerToFloat",
        "",
        [codes(2, 5, 40), b, f32(0.01), scale, u8(100), zero, normal(24)],
    )
    model, feeds = model_with(
        "DynamicQuantizeMatMul", "", [normal(2, 5, 40), b, scale, zero, normal(24)]
    )
    beside_onnx_runtime(model, feeds)
    steps = tilework.onnx.load(model).profile(feeds)
    assert [step.op for step in steps] == ["DynamicQuantizeLinear", "QLinearMatMul"]


def test_a_convolution_whose_bias_is_quantised_on_each_run():
    body = """q, scale, zero = DynamicQuantizeLinear (x)
              sums = ConvInteger <pads=[1, 1]> (q, w, zero, w_zero)
              unit = Mul (scale, w_scale)  units = Div (bias, unit)  whole = Floor (units)
              counts = Cast <to=6> (whole)  column = Reshape (counts, shape)
              all = Add (sums, column)
              floats = Cast <to=1> (all)  y = Mul (floats, unit)"""
    feeds = {"x": normal(2, 5, 19)}
    weights = {"w": codes(7, 5, 3), "w_zero": u8(120), "w_scale": f32(0.01), "bias": normal(7)}
    model = model_of(body, feeds=feeds, shape=[1, -1, 1], **weights)
    beside_onnx_runtime(model, feeds)
    assert tilework.onnx.load(model).profile(feeds)[-1].op == "QLinearConv"


@pytest.mark.parametrize("c", [None, (6,), (5, 1)])
@pytest.mark.parametrize("result", [[], [f32(0.05), u8(128)]])
def test_quantised_gemm(c, result):
    bias = c and np.int32(normal(*c) * 3000)
    inputs = [
        codes(9, 5),
        f32(0.02),
        u8(90),
        codes(6, 9, dtype=i8),
        abs(normal(6)) / 90,
        np.zeros(6, i8),
        bias,
        *result,
    ]
    agree("QGemm", "transA=1, transB=1, alpha=0.5", inputs, atol=1 if result else 1e-5)


X, TO = [codes(2, 4, 6, 5), f32(0.03), u8(140)], [f32(0.02), u8(30)]
OTHER = [codes(2, 4, 6, 5, seed=1), f32(0.01), u8(7)]
LINEAR = [
    ("Add", "", [*X, *OTHER, *TO]),
    ("Mul", "", [*X, codes(5), *OTHER[1:], *TO]),
    ("Sigmoid", "", [*X, f32(1 / 256), u8(0)]),
    ("LeakyRelu", "alpha=0.1", [*X, *TO]),
    ("Softmax", "axis=1, opset=13", [*X, f32(1 / 256), u8(0)]),
    ("Softmax", "axis=2, opset=11", [*X, f32(1 / 256), u8(0)]),
    ("GlobalAveragePool", "channels_last=0", [*X, *TO]),
    ("GlobalAveragePool", "channels_last=1", [*X, *TO]),
    ("AveragePool", "kernel_shape=[3, 2], pads=[1, 0, 0, 1], strides=[2, 1]", [*X, *TO]),
    ("AveragePool", "kernel_shape=[3, 2], channels_last=1", [*X, *TO]),
    ("Concat", "axis=-2", [*TO, *X, *OTHER]),
    ("Where", "", [normal(6, 5) > 0, *X, *OTHER, *TO]),
]


@pytest.mark.parametrize(("op", "attributes", "inputs"), LINEAR)
def test_the_qlinear_family(op, attributes, inputs):
    agree(f"QLinear{op}", attributes, inputs, atol=1, fed=3 if op == "Concat" else 1)


@pytest.mark.parametrize("gates", [(), (32,)])
def test_a_quantised_lstm(gates):
    """ONNX Runtime also rounds its activations to 8 bits."""
    terms = [
        np.full((2, *gates), 0.004, f32) * f32(1 + abs(normal(2, *gates)) / 4),
        np.zeros((2, *gates), i8),
    ]
    weights = [codes(2, 6, 32, dtype=i8), codes(2, 8, 32, dtype=i8), normal(2, 64) / 4]
    inputs = [normal(5, 3, 6), *weights, None, None, None, None, *terms, *terms]
    agree("DynamicQuantizeLSTM", 'hidden_size=8, direction="bidirectional"', inputs, 3, atol=0.01)


@pytest.mark.parametrize("kind", [0, 1])
def test_the_four_bit_codes_of_bitsandbytes(kind):
    inputs = [normal(3, 21), codes(95), abs(normal(12))]
    agree("MatMulBnb4", f"K=21, N=9, block_size=16, quant_type={kind}", inputs)
