"""Each converter of the `torch.compile` back end, against eager PyTorch."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

from tilework.torch._compiler.builder import CONVERTERS
from tilework.torch._compiler.partition import find_refusals
from tilework.torch._compiler.report import REPORTS
from tilework.torch._compiler.sizes import Sizes

RANDOM = torch.Generator().manual_seed(0)
W, W3, V = (torch.randn(n, generator=RANDOM) for n in ((4, 4, 3, 2), (2, 1, 2, 3, 2), (4,)))


def assign(x):
    y = x * 2
    y[:, 1:3] = x[:, :2].sin()
    y[:, :, -2] = 3
    y[..., 0] += x[..., -1]
    return y


def attend(x, **settings):
    return F.scaled_dot_product_attention(x, x.cos(), x * 2, **settings)


def hiding(x):
    """Some rows are hidden whole."""
    return (x @ x.mT > 0.3) & (x[..., :1] > -1)


UNARY = """neg abs floor ceil round reciprocal sqrt rsqrt exp expm1 log log1p erf sin cos tanh
    sigmoid relu isnan square sum mean tril triu"""
ACTIVATIONS = "silu mish hardswish hardsigmoid gelu elu selu softplus relu6 leaky_relu hardtanh"

# Each takes [N, 4, H, W], and gives tensors.
GROUPS = {
    "unary": [getattr(torch, name) for name in UNARY.split()]
    + [getattr(F, name) for name in ACTIVATIONS.split()],
    "binary": [
        lambda x: (x + 2, 2 - x, x * 1e-3, x / 7, 3 / x, x - x[:1, :, :1], x * x.shape[2]),
        lambda x: (torch.add(x, x.sin(), alpha=3), torch.sub(x, 2, alpha=0.5)),
        lambda x: (torch.rsub(x, x.cos(), alpha=2), x**3, x**0.5, x**-0.5, x.abs() ** 1.7),
        lambda x: (x.addcmul(x[:1], x.cos()), x.addcdiv(x[:, :1], x.exp(), value=-0.3)),
        lambda x: (x.minimum(x.log()), x.maximum(x.sqrt()), F.prelu(x, V.to(x.dtype))),
        lambda x: (x.clamp(-1, 0.5), x.clamp(2, 1), x.clamp_min(0.2), x.clamp_max(-0.2)),
        lambda x: (F.gelu(x, approximate="tanh"), F.elu(x, 0.3), F.glu(x, 1)),
        lambda x: (x == x.relu(), x != x.relu(), x < 0.1, x <= 0, x > x.flip(1), x >= 1),
        lambda x: (~(x > 0), (x > 0) & (x < 1), (x > 1) | (x < 0), (x > 0) ^ (x > 1)),
        lambda x: (x.masked_fill(x[:1] > 0, -math.inf), torch.where(x > 0, x, 0.3)),
        lambda x: ((x * 5).long() * 3 - 1, (x * 5).int() / 2, x * (x > 0), x.long() + 0.5),
        lambda x: (x.half(), x.bfloat16().float(), x.bool(), (x > 0).sum(1), x.long() < 0.5),
    ],
    "products": [
        lambda x: F.conv2d(x, W.to(x), V.to(x), (2, 1), (1, 2), (1, 2)),
        lambda x: F.conv2d(x, W[:, :2].to(x), groups=2, padding=[1]),
        lambda x: F.conv1d(x[:, :, 0], W[..., 0].to(x), padding=2, stride=2),
        lambda x: F.conv3d(x[:, None], W3.to(x), padding=(1, 0, 2)),
        lambda x: F.conv_transpose2d(x, W.to(x), V.to(x), (2, 3), (1, 0), (1, 2)),
        lambda x: F.conv_transpose1d(x[:, :, 0], W[..., 0].to(x), stride=2, groups=2),
        lambda x: (x @ x.mT, x[0, 0] @ x[0, 1, 0], torch.einsum("nchw,ndhw->ncd", x, x)),
        lambda x: F.linear(x.permute(0, 2, 3, 1).contiguous(), W[:3, :, 0, 0].to(x), V[:3].to(x)),
        lambda x: torch.addmm(x[0, 0, :, :1], x[0, 0], x[0, 1].T, beta=0.5),
        lambda x: torch.baddbmm(x[0, :, :1, :1].log(), x[0], x[0].mT, beta=0),
        lambda x: torch.ops.tilework.matmul(x, x.mT, None, -1.0, 2.0),
        lambda x: (attend(x), attend(x, is_causal=True, scale=0.2), attend(x[0])),
        lambda x: F.scaled_dot_product_attention(x[:, :, :3], x, x, is_causal=True),
        lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], enable_gqa=True),
    ],
    "reductions": [
        lambda x: (x.sum((0, -1)), x.mean(1, True), x.amax((2, 3)), x.amin(), x.max(1).values),
        lambda x: (x.min(-1, True)[0], x.norm(dim=(2, 3)), x.norm(1, 1), F.normalize(x)),
        lambda x: (x.var(), x.var(2, keepdim=True), *torch.var_mean(x, (1, 3), correction=0)),
        lambda x: torch.var_mean(torch.cat([x, x[..., :1] / 0], 3), 3),
        lambda x: (x.softmax(1), x.log_softmax(-1), x[..., :2].softmax(-1)),
        lambda x: F.batch_norm(x, V.to(x), V.to(x).exp(), V.to(x) + 1, None),
        lambda x: (F.instance_norm(x), F.instance_norm(x, weight=V.to(x), bias=V.to(x), eps=0.1)),
        lambda x: (F.group_norm(x, 2), F.group_norm(x, 4, V.to(x), -V.to(x))),
        lambda x: (F.layer_norm(x, x.shape[2:]), F.layer_norm(x.mT, x.shape[2:3], x[0, 0, :, 0])),
    ],
    "images": [
        lambda x: (F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, (2, 3), 2, dilation=2)),
        lambda x: (F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, (1, 2), 1, False, False)),
        lambda x: (F.adaptive_avg_pool2d(x, 1), F.adaptive_max_pool2d(x, 1)),
        lambda x: F.adaptive_avg_pool2d(x.contiguous(memory_format=torch.channels_last), 1) * 2,
        lambda x: F.adaptive_avg_pool2d(x[..., :6, :4], (2, 2)),
        lambda x: F.max_pool3d(x[:, None], 2),
        lambda x: F.interpolate(x, scale_factor=2, mode="nearest"),
        lambda x: F.interpolate(x, scale_factor=(1.7, 3), mode="nearest"),
        lambda x: F.interpolate(x, size=(23, 5), mode="nearest-exact"),
        lambda x: F.interpolate(x, scale_factor=(3, 2), mode="bilinear"),
        lambda x: F.interpolate(x, size=(5, 17), align_corners=True, mode="bilinear"),
        lambda x: F.interpolate(x, size=1, align_corners=True, mode="bilinear"),
        lambda x: F.interpolate(x, size=(13, 6), mode="bicubic"),
        lambda x: F.interpolate(x[..., :6, :4], scale_factor=0.5, mode="bilinear"),
        lambda x: F.interpolate(x[..., :3, :4], x.shape[2:], mode="bilinear"),
        lambda x: F.interpolate(x[0], 11, mode="linear"),
        lambda x: (F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[..., :6, :4], 2)),
    ],
    "movement": [
        lambda x: (x.flatten(1) + 1, x.permute(2, 0, -1, 1) + 1, x[0, 0].t() + 1),
        lambda x: (x[:, -1, 1:-1, ::2] + 1, x[..., -1, None].squeeze(-1) + 1, x[:, :, -3:99] + 1),
        lambda x: [part + 1 for part in (*x.unbind(1), *x.split([1, 3], 1), *x.chunk(2, 3))],
        lambda x: (torch.cat([x, x.new_empty(0), x[:, :1] > 0], 1), torch.stack([x, -x], -1)),
        lambda x: (x.roll((2, -9), (2, 3)), x.flip(1, -1), x.repeat(2, 1, 1, 3, 1)),
        lambda x: (x[:1].expand(3, 2, -1, -1, -1) + 1, torch.channel_shuffle(x, 2)),
        lambda x: (F.pad(x, (1, -2, 0, 3), value=0.5), F.pad(x, (2, 1, 0, 3), "reflect")),
        lambda x: (F.pad(x, (0, 2, 1, 1), "replicate"), F.pad(x, (0, x.shape[3] % 4 + 1))),
        lambda x: (x[:, [3, -4, 1]], x + x.new_ones(x.shape[2:]), x * torch.zeros_like(x)),
        assign,
    ],
}
# Rounding to 16 bits would move what these compare or look up.
EXACTING = [
    lambda x: (attend(x, attn_mask=hiding(x)), attend(x[0], attn_mask=hiding(x[0]))),
    lambda x: F.grid_sample(x, x[:, 0, :, :, None] * x[:, 1, :, :2, None].mT, align_corners=False),
    lambda x: F.grid_sample(x, x[..., :2], padding_mode="reflection", align_corners=True),
    lambda x: (
        F.avg_pool3d(x[:, None], (2, 3, 1)),
        torch.addmm(x[0, 0, 0, :1], x[0, 0], x[0, 1].T, alpha=3),
    ),
]


def run_compiled(function, *calls, **settings):
    """The results of each call, and the reports of the graphs."""
    torch.compiler.reset()
    compiled, reports = torch.compile(function, backend="tilework", fullgraph=True, **settings), []
    token = REPORTS.set(reports)
    with torch.no_grad():
        results = [compiled(*arguments) for arguments in calls]
    REPORTS.reset(token)
    return results, reports


def after_a_layer(functions):
    def run(x):
        y = F.max_pool2d(x, 1)
        return [function(y) for function in functions]

    return run


def long_strides(tensor):
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def check(functions, dtype, shapes, **settings):
    function = after_a_layer(functions)
    calls = [(torch.randn(shape, generator=RANDOM).to(dtype),) for shape in shapes]
    results, reports = run_compiled(function, *calls, **settings)
    tolerance = 1e-5 if dtype == torch.float32 else 4 * torch.finfo(dtype).eps
    for (x,), result in zip(calls, results, strict=True):
        for i, pair in enumerate(zip(result, function(x), strict=True)):
            actual, expected = (each if isinstance(each, tuple | list) else [each] for each in pair)
            for j, (a, e) in enumerate(zip(actual, expected, strict=True)):
                scale = e.float().nan_to_num(0, 0, 0).abs().mean().item()
                limits = {"rtol": tolerance, "atol": tolerance * scale}
                torch.testing.assert_close(
                    a,
                    e,
                    **limits,
                    equal_nan=True,
                    msg=lambda text: f"{i}, {j}: {text}",  # noqa: B023
                )
                assert long_strides(a) == long_strides(e), (i, j)
    return reports


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_operators_with_fixed_sizes(group, dtype):
    (report,) = check(GROUPS[group], dtype, [(2, 4, 7, 9)])
    assert (len(report.sessions), report.left) == (1, {})


@pytest.mark.parametrize("group", GROUPS)
def test_operators_with_open_sizes(group):
    shapes = [(5, 4, 7, 9), (3, 4, 11, 13), (2, 4, 13, 11)]
    reports = check(GROUPS[group], torch.float32, shapes, dynamic=True)
    assert [len(report.sessions) for report in reports] == [1]


def test_pools_whose_last_window_overhangs():
    pools = [
        lambda x: F.max_pool2d(x, (2, 3), dilation=2, ceil_mode=True),
        lambda x: (F.max_pool2d(x, 2, 3, 1, ceil_mode=True), F.avg_pool2d(x, 2, 3, 1, True)),
        lambda x: (F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, (1, 3), 1, True, False)),
    ]
    check(pools, torch.float32, [(2, 4, 7, 8), (2, 4, 8, 9), (2, 4, 11, 10)], dynamic=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_nearest_pixel_where_a_scale_barely_changes_the_size(dynamic):
    resizes = [
        functools.partial(F.interpolate, scale_factor=scale, mode=mode)
        for scale in (1.2, 2.2, (1.7, 2.45), (0.6, 1.05), 2.6)
        for mode in ("nearest", "nearest-exact")
    ]
    check(resizes, torch.float32, [(2, 5, 3, 4), (2, 3, 140, 2), (1, 1, 2, 4)], dynamic=dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_tie_between_two_nearest_pixels(dynamic):
    def resize(x):
        image = x.contiguous(memory_format=torch.channels_last)
        return [F.interpolate(each, (3, 246), mode="nearest-exact") for each in (x, image)]

    check([resize], torch.float32, [(1, 5, 6, 7), (1, 5, 2, 4), (1, 5, 9, 14)], dynamic=dynamic)


def test_an_exact_enlargement_by_a_whole_factor_stays_in_the_session():
    def resize(x):
        image = x.contiguous(memory_format=torch.channels_last)
        return [F.interpolate(each, None, (2, 7), "nearest-exact") for each in (x, image)]

    (report,) = check([resize], torch.float32, [(2, 5, 3, 4), (2, 5, 9, 82)], dynamic=True)
    assert report.left == {}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_floats_that_no_integer_holds(dtype):
    def casts(x):
        y = F.max_pool2d(x, 1)
        into = (y > 0).int().copy_(y)
        return y.int(), y.long(), into, y[..., None].sum(-1, dtype=torch.int64)

    edges = [2.0**bits * factor for bits in (31, 63) for factor in (1 - 2**-24, 1, 1.5)]
    sizes = torch.tensor([0.9, 7.5, 65504, *edges, 3e38, math.inf, math.nan])
    x = torch.cat([sizes, -sizes]).repeat(3).to(dtype).view(1, 1, 3, -1)
    (result,), (report,) = run_compiled(casts, (x,))
    torch.testing.assert_close(result, casts(x), rtol=0, atol=0)
    assert report.left == {}


def poisoned(x):
    return x.masked_fill(x > 1, math.nan)


# With the reason why each is left to PyTorch.
LEFT = {
    "scaled by 0": lambda x: (
        torch.addmm(x[0, 0, :, :1], poisoned(x[0, 0]), x[0, 1].T, alpha=0),
        torch.baddbmm(x[0, :, :, :1], poisoned(x[0]), x[1].mT, alpha=0, beta=2),
    ),
    "wraps floats": lambda x: (
        (x * 300).sum(dtype=torch.uint8),
        (x * 300).sum(1, dtype=torch.uint8),
        (x > 0).to(torch.uint8).copy_(x * 300),
    ),
    "kernel that PyTorch picks": lambda x: F.interpolate(x[..., :4], scale_factor=(1, 2.2)),
    "round its exponent": lambda x: x.sign() ** (2**24 + 1),
    "lose digits": lambda x: torch.addmm(
        x[0, 0, :, :1].half() * 1e-3, x[0, 0].half(), x[0, 1].T.half(), beta=1e5
    ),
}


@pytest.mark.parametrize("reason", LEFT)
def test_what_a_converter_cannot_match_stays_on_pytorch(reason):
    (report,) = check([LEFT[reason]], torch.float32, [(2, 4, 7, 9)])
    assert any(reason in why for _, why in report.left)


def test_an_unknown_mode_of_interpolation_is_not_taken_for_linear():
    x = torch.randn(1, 2, 5, 6, generator=RANDOM)
    graph = make_fx(
        lambda x: torch.ops._tilework.interpolate(x, [3, 4], None, "area", None, None, False),
        tracing_mode="fake",
    )(x).graph
    assert list(find_refusals(graph, Sizes(graph), x.device).values()) == ["it has the mode 'area'"]


def test_masks_and_grids():
    (report,) = check(EXACTING, torch.float32, [(2, 4, 7, 9)])
    assert report.left == {}


def test_numbers_beyond_f16_meet_it_in_f32():
    check(
        [lambda x: (x * 1e-4 * 1e5, x * 3e3 / 1e5, x * 1e-8 * 1e4)], torch.float16, [(2, 4, 7, 9)]
    )


@pytest.mark.parametrize("norm_first", [False, True])
def test_pytorchs_fused_transformer_layers(norm_first):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(
        8,
        2,
        12,
        activation=F.gelu if norm_first else F.relu,
        batch_first=True,
        norm_first=norm_first,
    ).eval()
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    x, padding = torch.randn(3, 5, 8), torch.arange(5) > torch.tensor([[4], [1], [3]])
    later = torch.ones(5, 5, dtype=torch.bool).triu(1)

    def run(x):
        attention = layer.self_attn
        return (
            *(layer(x), layer(x, later), layer(x, None, padding), layer(x, later, padding)),
            attention(x, x, x, padding, average_attn_weights=norm_first),
            attention(x, x, x, need_weights=False),
        )

    (result,), (report,) = run_compiled(run, (x,))
    with torch.no_grad():
        torch.testing.assert_close(result, run(x))
    assert len(report.sessions) == 1


def test_every_converter_names_an_operator():
    for name in CONVERTERS:
        space, _, rest = name.partition(".") if "tilework." in name else ("aten", "", name)
        operator, _, overload = rest.partition(".")
        assert (overload or "default") in getattr(getattr(torch.ops, space), operator).overloads()
