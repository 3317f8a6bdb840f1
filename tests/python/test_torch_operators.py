"""`torch.ops.tilework.*`, their gradients, and the way of `tw.*` into them."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import normal, python
from test_detection import MEANS, STDS, decoded
from torch.autograd import forward_ad
from torchvision.ops import box_iou, roi_align

import tilework as tw
import tilework.torch
from tilework.compat import cann_bench

ops = torch.ops.tilework


def leaf(*shape, seed=0):
    return torch.from_numpy(normal(*shape, seed=seed)).requires_grad_()


def boxes(seed):
    return (leaf(2, 5, 4, seed=seed).detach().abs() * 9).sort().values.requires_grad_()


def encode(p, g, means, stds):
    size, other = p[..., 2:] - p[..., :2] + 1, g[..., 2:] - g[..., :2] + 1
    offset = (g[..., :2] + g[..., 2:] - p[..., :2] - p[..., 2:]) / 2
    raw = torch.cat([offset / size, (other / size).log()], -1)
    return (raw - torch.tensor(means)) / torch.tensor(stds)


X, W, B = leaf(2, 4, 7, 6), leaf(6, 2, 3, 2), leaf(6)
LAST = X.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
TIES = X.detach().round().requires_grad_()
INDICES = torch.tensor([[3, -1], [0, 3]])
MASK = X[0, 0].detach() > 0
REGIONS = torch.tensor([[1, -3, 1.5, 9, 8], [0, 2, 2, 2.4, 20], [1, 0, 0, 5, 6]])
CASES = {
    "conv2d": ("conv2d", (LAST, leaf(3, 4, 1, 1)), F.conv2d),
    "conv2d with everything": (
        "conv2d",
        (X, W, B, [2, 1], [0, 2, 3, 1], [1, 2], 2, -1.0, 2.0, leaf(2, 6, 4, 8)),
        lambda x, w, b, s, p, d, g, low, high, residual: F.hardtanh(
            F.conv2d(F.pad(x, p[2:] + p[:2]), w, b, s, 0, d, g) + residual, low, high
        ),
    ),
    "matmul of vectors": ("matmul", (B, leaf(6, seed=1)), torch.matmul),
    "matmul with everything": (
        "matmul",
        (X, leaf(4, 6, 3), leaf(3), -1.0, 2.0, leaf(2, 4, 7, 3)),
        lambda a, b, bias, low, high, residual: F.hardtanh(a @ b + bias + residual, low, high),
    ),
    "clip": ("clip", (TIES, -1, 1.0), F.hardtanh),
    "where": ("where", (MASK, LAST, leaf(4, 1, 1)), torch.where),
    "gather": ("gather", (X, INDICES, -2), lambda x, indices, axis: x[:, :, indices]),
    "reduce_max": ("reduce_max", (TIES, [0, -1]), torch.amax),
    "reduce_min": ("reduce_min", (TIES,), torch.amin),
    "reduce_mean": ("reduce_mean", (LAST, [2, 3], True), torch.mean),
    "reduce_sum": ("reduce_sum", (X, [1]), torch.sum),
    "reduce_max of no axes": ("reduce_max", (X, []), lambda x, axes: x + 0),
    "boxes": (
        "bounding_box_encode",
        (boxes(1), boxes(2), [0.0, 1, 0, 1], [0.1, 0.2, 1, 2]),
        encode,
    ),
    "decode": (
        "bounding_box_decode",
        (boxes(1), leaf(2, 5, 4), list(MEANS), list(STDS), [9, 14], 0.3),
        lambda anchor, deltas, _means, _stds, image, clip: decoded(anchor, deltas, clip, image),
    ),
    "iou": ("box_iou", (boxes(1), boxes(2)), box_iou),
    "roi_align": ("roi_align", (X, REGIONS, [2, 3], 0.5, 2, True), roi_align),
    "roi_align that adapts": ("roi_align", (LAST, REGIONS, [3, 2]), roi_align),
}
WITHOUT_GRADIENTS = [
    ("ones_like", (X,)),
    ("nms", (boxes(1)[0].detach(), leaf(5).detach(), 0.2)),
    ("data_format_dim_map", (INDICES.T, "NCHW", "NHWC")),
    ("coordinates_1d_to_2d", (INDICES, torch.tensor([1, 1, 4, 2]))),
]


def assert_same_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    leaves = [each for each in inputs if isinstance(each, torch.Tensor) and each.requires_grad]
    weights = leaf(*expected.shape, seed=7)
    torch.testing.assert_close(
        torch.autograd.grad(actual, leaves, weights),
        torch.autograd.grad(expected, leaves, weights),
        rtol=1e-4,
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("name", "arguments"), [case[:2] for case in CASES.values()] + WITHOUT_GRADIENTS
)
def test_opcheck(name, arguments):
    results = torch.library.opcheck(getattr(ops, name).default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize(("name", "arguments", "reference"), CASES.values(), ids=CASES)
def test_gradients_match_pytorch(name, arguments, reference):
    assert_same_gradients(getattr(ops, name)(*arguments), reference(*arguments), arguments)
    if len(arguments) < 5:
        assert_same_gradients(getattr(tw, name)(*arguments), reference(*arguments), arguments)


def test_the_functions_keep_their_spellings_under_autograd():
    expected = F.conv2d(F.pad(X, (0, 0, 1, 1)), W, B, 2, groups=2).relu()
    actual = tw.conv2d(X, W, B, 2, "same", groups=2, activation="relu")
    assert_same_gradients(actual, expected, [X, W, B])
    packed = tw.Conv2d(W, B, pads=(1, 0), groups=2)
    assert_same_gradients(packed(X), F.conv2d(X, W, B, 1, (1, 0), groups=2), [X])
    assert_same_gradients(tw.where(MASK.numpy(), X, 0), X * MASK, [X])
    assert_same_gradients(tw.gather(X, [1, 1]), X[[1, 1]], [X])
    assert_same_gradients(tw.reduce_sum(X, np.int64(2)), X.sum(2), [X])
    assert not tw.ones_like(X).requires_grad


def test_second_derivatives_and_a_relu_in_place():
    def penalty(convolve):
        (slope,) = torch.autograd.grad(convolve().relu_().square().sum(), X, create_graph=True)
        return slope.square().mean()

    expected = penalty(lambda: F.conv2d(X, W, groups=2))
    assert_same_gradients(penalty(lambda: tw.conv2d(X, W, groups=2)), expected, [X, W])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_no_gradient_is_dropped_silently():
    with pytest.raises(ValueError, match="cannot be recorded with out="):
        tw.clip(X, 0, out=torch.empty(X.shape))
    bound = torch.zeros((), requires_grad=True)
    for x in (X, X.detach()):
        assert_same_gradients(tw.clip(x, bound, 1), x.clamp(bound, torch.tensor(1)), [x, bound])
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(X.detach(), X.detach())
        for call in (tw.reduce_sum, ops.reduce_sum, tilework.torch.Conv2d(4, 4, 1)):
            with pytest.raises(NotImplementedError, match=r"forward.mode"):
                call(dual)


class Everything(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("axes", INDICES)

    def forward(self, x, w):
        y = ops.clip(ops.conv2d(x, w, None, [2, 1], [1, 0, 1, 1], [1, 1], 2), -1, 1)
        y = ops.where(y > 0, y, ops.ones_like(y))
        row, col, _ = ops.coordinates_1d_to_2d(
            ops.data_format_dim_map(self.axes), self.axes.flatten()
        )
        y = ops.gather(y, row + col, 1)
        corners = ops.reduce_mean(y, [3, 4]).flatten(1).abs().cumsum(1)
        deltas = ops.bounding_box_encode(corners, corners * 2)
        return deltas + ops.reduce_max(y) - ops.reduce_min(y) + ops.reduce_sum(x)


def test_compile_and_export_with_dynamic_shapes():
    model, size = Everything(), torch.export.Dim.DYNAMIC
    shapes = {"x": {0: size, 2: size, 3: size}, "w": None}
    exported = torch.export.export(model, (X, W), dynamic_shapes=shapes).module()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for x in (X, leaf(3, 4, 12, 9)):
        for variant in (exported, compiled):
            assert_same_gradients(variant(x, W), model(x, W), [x, W])


def test_inductor_keeps_the_promised_strides():
    def function(x):
        return ops.conv2d(x + 1, W, B, groups=2).sin()

    with torch.no_grad():
        torch.testing.assert_close(torch.compile(function, fullgraph=True)(LAST), function(LAST))


def test_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        actual, expected = ops.conv2d(X, W, B, groups=2), F.conv2d(X, W, B, groups=2)
    torch.testing.assert_close(actual, expected)
    assert torch.autograd.grad(actual.sum(), W)[0].dtype == torch.float32


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_cann_bench_meets_the_strict_rule(dtype):
    x, w, b = (leaf(*s).detach().abs().to(dtype) for s in [(2, 32, 9, 9), (16, 32, 3, 3), (16,)])
    golden = F.conv2d(F.pad(x.double(), (1, 0, 0, 1)), w.double(), b.double())
    for function in (cann_bench.conv2_d, torch.ops.cann_bench.conv2_d):
        assert tw.precision.compare(function(x, w, b, [1, 1], [0, 1, 1, 0]), golden).passed
        assert "winograd" not in tw.last_plan()
    assert torch.ops.cann_bench.conv2_d.default._schema == torch._C.parse_schema(
        "cann_bench::conv2_d(Tensor x, Tensor filter, Tensor bias, int[] strides, int[] pads, "
        "int[] dilations=[1, 1], int groups=1) -> Tensor"
    )


@pytest.mark.parametrize("module", ["tilework.torch", "tilework.compat.cann_bench"])
def test_without_pytorch(module):
    code = f"import sys; sys.modules['torch'] = None; import tilework; print('ok'); import {module}"
    printed = python(code, status=1, PYTHONUNBUFFERED="1")
    assert printed.startswith("ok")
    assert "pip install torch" in printed
