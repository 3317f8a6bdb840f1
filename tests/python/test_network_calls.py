"""tw.conv, conv_transpose, softmax, the norms and attention, against PyTorch in f64."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import normal

import tilework as tw

TOKENS, HEADS = normal(3, 21, 70), (normal(2, 4, 50, 24), normal(2, 2, 60, 24), normal(2, 2, 60, 9))
CALLS = {
    "conv in 1-D": (
        lambda *a, **k: tw.conv(*a, strides=2, pads=(1, 3), activation="relu", **k),
        lambda x, w, b: F.conv1d(F.pad(x, (1, 3)), w, b, 2).relu(),
        (TOKENS, normal(10, 21, 5), normal(10)),
    ),
    "conv in 3-D": (
        lambda x, w, r, **k: tw.conv(x, w, pads="same", groups=2, residual=r, **k),
        lambda x, w, r: F.conv3d(x, w, padding=1, groups=2) + r,
        (normal(2, 6, 5, 7, 9), normal(4, 3, 3, 3, 3), normal(2, 4, 5, 7, 9)),
    ),
    "conv_transpose": (
        lambda *a, **k: tw.conv_transpose(*a, strides=2, pads=(1, 0), output_padding=1, **k),
        lambda *a: F.conv_transpose2d(*a, 2, (1, 0), 1),
        (normal(2, 6, 7, 9), normal(6, 5, 3, 4), normal(5)),
    ),
    "softmax": (lambda x, **k: tw.softmax(x, 1, **k), lambda x: x.softmax(1), (TOKENS,)),
    "layer_norm": (
        tw.layer_norm,
        lambda x, *terms: F.layer_norm(x, [70], *terms),
        (TOKENS + 30, normal(70), normal(70, seed=1)),
    ),
    "rms_norm": (tw.rms_norm, lambda x, w: F.rms_norm(x, [70], w, 1e-6), (TOKENS, normal(70))),
    "causal attention": (
        lambda *a, **k: tw.attention(*a, causal=True, scale=0.3, **k),
        lambda *a: F.scaled_dot_product_attention(*a, is_causal=True, scale=0.3, enable_gqa=True),
        HEADS,
    ),
    "masked attention": (
        tw.attention,
        lambda *a: F.scaled_dot_product_attention(*a, enable_gqa=True),
        (*HEADS, normal(50, 60)),
    ),
}


@pytest.mark.parametrize(("ours", "theirs", "arrays"), CALLS.values(), ids=CALLS)
def test_matches_pytorch_on_arrays_tensors_and_into_out(ours, theirs, arrays):
    tensors = [torch.from_numpy(array) for array in arrays]
    expected = theirs(*(tensor.double() for tensor in tensors)).float().numpy()
    y = ours(*arrays)
    np.testing.assert_allclose(y, expected, 1e-4, 1e-4, strict=True)
    assert torch.equal(ours(*tensors), torch.from_numpy(y))
    out = np.empty(y.shape, np.float32, order="F")
    assert ours(*arrays, out=out) is out
    np.testing.assert_array_equal(out, y)


def test_out_may_overlap_the_input():
    x = TOKENS.copy()
    tw.softmax(x, out=x[::-1])
    np.testing.assert_array_equal(x[::-1], tw.softmax(TOKENS))


def test_a_query_that_sees_no_key_gives_zeros():
    q, v = np.float32([[1], [-2]]), np.float32([[3], [5]])
    assert tw.attention(q, q, v, [[False, False], [False, True]]).tolist() == [[0], [5]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda out: tw.softmax(TOKENS, 3, out=out), ValueError, "axis"),
        (lambda out: tw.softmax(TOKENS[:2], out=out), ValueError, "out"),
        (lambda out: tw.softmax(TOKENS.astype(np.float16), out=out), TypeError, "out"),
        (lambda out: tw.layer_norm(TOKENS, normal(69), out=out), ValueError, r"shape \[69\]"),
        (lambda out: tw.rms_norm(TOKENS, None, -1, out=out), ValueError, "epsilon is -1"),
        (lambda out: tw.conv(TOKENS, normal(21, 20, 1), out=out), ValueError, "filter"),
        (lambda out: tw.conv(TOKENS, normal(21, 21, 1), pads="full"), ValueError, "pads is 'full'"),
        (lambda out: tw.attention(TOKENS, TOKENS[:2], TOKENS[:2]), ValueError, "k has shape"),
        (lambda out: tw.softmax(torch.ones(2, requires_grad=True)), ValueError, "grad"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(call, error, message):
    out = np.zeros_like(TOKENS)
    with pytest.raises(error, match=message):
        call(out)
    assert not out.any()


def test_interpolating_rows_that_are_cut_into_blocks():
    x = normal(1, 1, 6, 10007)
    y = tw.call("Interpolate", x=x, sizes=np.int64([1, 1, 6, 20014]))
    expected = F.interpolate(torch.from_numpy(x), (6, 20014), mode="bilinear")
    np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("k", [2, 9, 300, 3001])
def test_top_k_of_orders_that_give_poor_pivots(k, dtype):
    ramp = np.arange(3001) - 1500
    rows = np.stack([ramp, -ramp, abs(ramp), -abs(ramp), ramp % 7, ramp // 100, 0 * ramp])
    _, indices = tw.call("TopK", x=rows.astype(dtype), k=[k])
    np.testing.assert_array_equal(indices, np.argsort(-rows, kind="stable")[:, :k])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.int64])
@pytest.mark.parametrize("shape", [(2, 37), (3, 16), (3, 6001), (17, 45), (70, 16)])
def test_transposes_keep_every_bit(shape, dtype):
    x = np.random.default_rng(0).integers(0, 2**63, shape).astype(dtype)
    y = tw.call("Reshape", x=x.T, shape=[-1])
    np.testing.assert_array_equal(y, x.T.ravel())
