"""The base operators for tensors, images and matrices, through the ctypes client."""

import ctypes as c
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import normal
from infiniop import (
    BAD_PARAM,
    BAD_SHAPE,
    BAD_STRIDES,
    BAD_TYPE,
    GPU,
    LAYOUTS,
    SHORT_WORKSPACE,
    assert_rounded,
    both_devices,
    exact,
    f32,
    operate,
    refuses,
    u64,
    whole,
    with_gaps,
)

import tilework as tw
from bench.client import Operator, Refusal, handle


@both_devices
def test_add(make, on):
    for left, right in [((), ()), ((5, 1, 7), (3, 1)), ((1,), (2, 33)), ((0, 3), (3,))]:
        a, b, c = make(*left), make(*right), make(*np.broadcast_shapes(left, right))
        operate("Add", c, a, b, on=on)
        assert_rounded(c, exact(a) + exact(b))
    for over in (0, 1):
        terms = make(6, 19), make(6, 19)
        expected = exact(terms[0]) + exact(terms[1])
        operate("Add", terms[over], *terms, on=on)
        assert_rounded(terms[over], expected)


@both_devices
def test_relu(make, on):
    for rank in range(6):
        x, y = (make(*(2, 3, 1, 4, 9)[5 - rank :]) for _ in "xy")
        x[(0,) * rank] = np.nan
        expected = exact(x).relu()
        for out in (y, x):
            operate("Relu", out, x, on=on)
            assert_rounded(out, expected)


@both_devices
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.int8, np.uint64])
@pytest.mark.parametrize("lay", LAYOUTS)
def test_copies(kind, lay, on):
    for source, target in [((), ()), ((3, 1), (2, 3, 17)), ((4, 1, 5), (4, 3, 5))]:
        x = with_gaps(np.arange(1, math.prod(source) + 1).reshape(source).astype(kind))
        y, z = lay(np.zeros(target, kind)), np.zeros(target, kind)
        operate("Expand", y, x, on=on)
        operate("Rearrange", z, y, on=on)
        assert (z == x).all()
        assert (whole(y) == 77).sum() == whole(y).size - y.size


@both_devices
def test_rearrange_with_swapped_axes_and_any_stride_for_a_size_of_one(dtype, on):
    row = normal(64, dtype=dtype)
    for src, dst in [
        (row[::2], np.zeros(96, dtype)[::3]),
        (normal(5, 3, 16, dtype=dtype), np.zeros((3, 5, 16), dtype).swapaxes(0, 1)),
        (row[None, None], np.zeros((9, 7, 64), dtype)[:1, :1]),
        (normal(4, 3, 64, dtype=dtype)[:, 2:], np.zeros((4, 64), dtype)[:, None]),
    ]:
        operate("Rearrange", dst, src, on=on)
        assert (dst == src).all()
        assert np.count_nonzero(whole(dst)) == np.count_nonzero(src)


@both_devices
def test_swiglu(make, on):
    for over in (0, 1, 2):
        a, b, _ = tensors = [make(13, 37) for _ in "abc"]
        b[0, :3] = -200, 200, 0
        expected = exact(a) * F.silu(exact(b))
        operate("SwiGLU", tensors[over], a, b, on=on)
        assert_rounded(tensors[over], expected)


@both_devices
def test_slices_of_one_buffer(dtype, on):
    both = normal(5, 3, 11, dtype=dtype)
    expected = exact(both[:, 1]) * F.silu(exact(both[:, 0]))
    operate("SwiGLU", both[:, 1], both[:, 1], both[:, 0], on=on)
    operate("Rearrange", both[:, 2], both[:, 1], on=on)
    assert_rounded(both[:, 2], expected)
    refuses(BAD_PARAM, "overlap", "Rearrange", both[:, :2], both[:, 1:], on=on)
    refuses(BAD_PARAM, "overlap", "SwiGLU", both[1:, 0], both[:-1, 0], both[1:, 1], on=on)


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_103_million_elements(kind):
    x, y = normal(32, 1, 112, 112, dtype=kind), np.empty((32, 256, 112, 112), kind)
    operate("Expand", y, x)
    operate("Add", y, y, x)
    operate("Relu", y, y)
    assert (torch.from_numpy(y) == torch.from_numpy(2 * x).relu()).all()


def windows(x, taps, pads, strides, dilations=None, fill=0):
    """`[N, C, *outputs, *taps]`, for any number of axes."""
    x = F.pad(x, [pad for pad in reversed(pads) for _ in "ab"], value=fill)
    for axis, (size, stride) in enumerate(zip(taps, strides, strict=True)):
        step = dilations[axis] if dilations else 1
        x = x.unfold(2 + axis, (size - 1) * step + 1, stride)[..., ::step]
    return x.flatten(-len(taps))


@both_devices
@pytest.mark.parametrize(
    ("image", "taps", "pads", "strides", "dilations"),
    [
        ((21,), (5,), (1,), (2,), (2,)),
        ((4, 9), (5, 3), (2, 0), (1, 2), (1, 3)),
        ((10, 11), (3, 3), (1, 1), (1, 1), (1, 1)),
        ((4, 5, 6), (5, 2, 3), (3, 0, 1), (2, 1, 3), (1, 2, 1)),
        ((3, 4, 3, 5), (2, 3, 1, 2), (1, 0, 0, 1), (2, 1, 1, 2), (1, 1, 1, 2)),
    ],
)
def test_conv(make, on, image, taps, pads, strides, dilations):
    x, w = make(2, 3, *image), make(5, 3, *taps)
    patches, filters = windows(exact(x), taps, pads, strides, dilations), exact(w).flatten(2)
    expected = torch.einsum("nc...t,mct->nm...", patches, filters)
    if len(taps) < 4:
        convolve = getattr(F, f"conv{len(taps)}d")
        torch.testing.assert_close(
            expected, convolve(exact(x), exact(w), None, strides, pads, dilations)
        )
    y = make(*expected.shape)
    operate("Conv", y, x, w, pads, strides, dilations, u64(len(taps)), on=on)
    scale = torch.einsum("nc...t,mct->nm...", patches.abs(), filters.abs())
    assert tw.precision.compare(y, expected, scale)


@both_devices
@pytest.mark.parametrize(
    ("image", "taps", "pads", "strides"),
    [
        ((10,), (3,), (1,), (1,)),
        ((7, 20), (3, 5), (1, 2), (2, 3)),
        ((5, 4), (2, 2), (3, 2), (1, 2)),  # some windows hold only padding
        ((5, 6, 7), (3, 2, 4), (1, 1, 2), (2, 1, 3)),
        ((3, 4, 3, 5), (2, 3, 1, 2), (1, 1, 0, 1), (2, 1, 1, 2)),
    ],
)
def test_pools(make, on, image, taps, pads, strides):
    x = make(2, 3, *image)
    x[0, 0] = -abs(x[0, 0])
    x[(1,) * x.ndim] = np.nan
    for name, fill, pool in [("MaxPool", -math.inf, torch.amax), ("AvgPool", 0, torch.mean)]:
        expected = pool(windows(exact(x), taps, pads, strides, fill=fill), -1)
        y = make(*expected.shape)
        operate(name, y, x, taps, pads, strides, u64(len(taps)), on=on)
        assert_rounded(y, expected, 1)


@both_devices
def test_global_average(make, on):
    for rank in range(2, 8):
        x, y = make(*(2, 3, 5, 2, 3, 1, 4)[:rank]), make(2, 3, *[1] * (rank - 2))
        operate("GlobalAvgPool", y, x, on=on)
        assert_rounded(y, exact(x).reshape(2, 3, -1).mean(2).view(y.shape), 1)


def test_a_mean_of_two_million(dtype):
    x, y = (normal(1, 2, 2000, 1024) + 3).astype(dtype), np.zeros((1, 2, 1, 1), dtype)
    operate("GlobalAvgPool", y, x)
    assert_rounded(y, exact(x).mean((2, 3), keepdim=True))


@both_devices
@pytest.mark.parametrize(
    ("left", "right", "alpha", "beta"),
    [
        ((1, 2048), (2048, 35), 1.0, 0.0),
        ((2, 4, 70), (2, 70, 19), 0.125, 1.0),
        ((3, 20, 9), (9, 33), -2.0, 0.3),
        ((1, 5, 8), (3, 8, 1), 1.0, -1.0),
        ((4, 0), (0, 6), 1.0, 0.5),
    ],
)
def test_matmul(make, on, left, right, alpha, beta):
    a, b = make(*left), make(*right)
    product = alpha * exact(a) @ exact(b)
    c = make(*product.shape)
    expected = product + beta * exact(c)
    if beta == 0:
        c[...] = np.nan
    operate("Matmul", c, alpha, a, b, beta, on=on)
    assert_rounded(c, expected, 1 + abs(alpha) * exact(a).abs() @ exact(b).abs())


@both_devices
@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("flags", [(0, 0), (0, 1), (1, 0), (ord("N"), 2)])
def test_gemm(make, on, batch, flags):
    a = make(*batch, *((9, 6) if flags[0] else (6, 9)))
    b = make(*batch, *((17, 9) if flags[1] else (9, 17)))
    left, right = (exact(x).mT if flag else exact(x) for x, flag in zip((a, b), flags, strict=True))
    present = make(*batch, 6, 17), make(17), make(34)[::2], make(6, 1), make(1)
    for addend, beta in zip((*present, None, make(), make(0)), [1.0, -0.7] * 4, strict=True):
        y, is_there = make(*batch, 6, 17), any(addend is each for each in present)
        run = [y, a, b, addend if is_there else None]
        operate("GEMM", y, a, b, addend, 0.5, beta, *flags, on=on, run=run)
        assert_rounded(y, 0.5 * left @ right + (beta * exact(addend) if is_there else 0), 9)


def check_mlp(y, x, w12, w3, residual, on=0):
    gate, up = (exact(x) @ exact(w12)).chunk(2, 1)
    hidden = up * F.silu(gate)
    expected = -0.5 * hidden @ exact(w3) + residual * exact(y)
    operate("MLP", y, x, w12, w3, -0.5, residual, on=on)
    # On a GPU, what lies between the products has the tensors' type.
    loss = 4000 if on == GPU and y.itemsize == 2 else 1
    assert_rounded(y, expected, loss * hidden.abs() @ exact(w3).abs())


@both_devices
@pytest.mark.parametrize("tokens", [1, 4, 23])
@pytest.mark.parametrize("residual", [0, 1])
def test_mlp(make, on, tokens, residual):
    check_mlp(make(tokens, 20), make(tokens, 20), make(20, 70), make(35, 20), residual, on)


def test_mlp_of_a_large_model():
    w12, w3 = (np.float16(normal(*size) / 64).T for size in [(22016, 4096), (4096, 11008)])
    x, y = (with_gaps(normal(4, 4096, dtype=np.float16, seed=seed)) for seed in (0, 1))
    check_mlp(y, x, w12, w3, 1)


def test_f16_holds_no_intermediate():
    x, y = np.float16([[300]]), np.float16([[0]])
    operate("MLP", y, x, np.float16([[300, 300]]), np.float16([[2**-12]]), 2**-10, 0)
    assert_rounded(y, torch.tensor([[300**4 / 2**22]], dtype=torch.float64))
    operate("Matmul", x, 1.0, np.float16([[300]]), np.float16([[300]]), -299.0)
    assert x == 300


def test_refusals():
    image, pooled, one = f32(1, 2, 5), f32(1, 2, 3), u64(1)
    refuses(BAD_SHAPE, "c has shape", "Add", f32(2, 3), f32(3), f32(1))
    refuses(BAD_SHAPE, "broadcast", "Add", f32(3), f32(3), f32(2))
    refuses(BAD_TYPE, "a has type", "Add", *(np.int32([i]) for i in range(3)))
    refuses(BAD_STRIDES, "c ", "Add", np.broadcast_to(f32(1), 3), f32(3), f32(3))
    refuses(BAD_SHAPE, "y has shape", "Relu", f32(2, 3), f32(3))
    refuses(BAD_SHAPE, "x has shape", "Expand", f32(3), f32(2, 3))
    refuses(BAD_TYPE, "dst has type", "Rearrange", np.float16([1]), f32(1))
    refuses(BAD_SHAPE, "b has shape", "SwiGLU", f32(2, 3), f32(2, 3), f32(3))
    refuses(BAD_TYPE, "b has type", "SwiGLU", f32(1), f32(1), np.float16([1]))
    refuses(BAD_SHAPE, "y has shape", "Conv", pooled, image, f32(2, 2, 2), (0,), (1,), (1,), one)
    refuses(BAD_PARAM, "strides", "Conv", pooled, image, f32(2, 2, 3), (0,), (0,), (1,), one)
    refuses(BAD_PARAM, "dilations", "Conv", pooled, image, f32(2, 2, 3), (0,), (1,), (0,), one)
    refuses(BAD_PARAM, "pads", "Conv", pooled, image, f32(2, 2, 3), None, (1,), (1,), one)
    for pool in ("MaxPool", "AvgPool"):
        refuses(BAD_PARAM, "kernel_shape", pool, pooled, image, (0,), (0,), (1,), one)
        refuses(BAD_PARAM, "strides", pool, pooled, image, (3,), (0,), (-1,), one)
        refuses(BAD_SHAPE, "y has shape", pool, pooled, image, (2,), (0,), (1,), one)
        refuses(BAD_SHAPE, "n = 2", pool, pooled, image, (3,), (0,), (1,), u64(2))
    refuses(BAD_SHAPE, "y has shape", "GlobalAvgPool", f32(1, 2), image)
    refuses(BAD_SHAPE, "a has shape", "Matmul", f32(2, 4), 1.0, f32(2, 3), f32(2, 4), 0.0)
    refuses(BAD_SHAPE, "batches", "Matmul", f32(3, 2, 4), 1.0, f32(2, 2, 3), f32(3, 4), 0.0)
    refuses(BAD_TYPE, "b has type", "Matmul", f32(1, 1), 1.0, f32(1, 1), np.float16([[1]]), 0.0)
    refuses(
        BAD_SHAPE, "c has shape", "GEMM", f32(2, 4), f32(2, 3), f32(3, 4), f32(2), 1.0, 1.0, 0, 0
    )
    refuses(BAD_SHAPE, "w12 has shape", "MLP", f32(2, 4), f32(2, 4), f32(4, 5), f32(3, 4), 1.0, 0)


def test_a_short_workspace():
    arrays = f32(2, 4), f32(2, 4), f32(4, 6), f32(3, 4)
    mlp = Operator("MLP", *arrays, 1.0, 0)
    mlp.workspace_size -= 1
    with pytest.raises(Refusal, match="workspace") as refusal:
        mlp.bind(*arrays)()
    assert refusal.value.status == SHORT_WORKSPACE
    assert (arrays[0] == f32(2, 4)).all()


@both_devices
def test_handles_and_descriptors_begin_with_their_device(on):
    relu = Operator("Relu", f32(3), f32(3), device=on)
    assert [c.c_int.from_address(each.value).value for each in (handle(on), relu.descriptor)] == [
        on,
        on,
    ]
