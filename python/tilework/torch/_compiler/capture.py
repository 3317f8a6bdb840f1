"""Sets the grain of the ATen graph, where PyTorch's own would be too fine or too coarse."""

import inspect
import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx

_LIBRARY = torch.library.Library("_tilework", "DEF")
_LIBRARY.define(
    "interpolate(Tensor input, SymInt[]? size, float[]? scale_factor, str mode, "
    "bool? align_corners, bool? recompute_scale_factor, bool antialias) -> Tensor"
)
_LIBRARY.impl("interpolate", F.interpolate, "CompositeExplicitAutograd")
torch.library.register_fake("_tilework::interpolate", F.interpolate, lib=_LIBRARY)
INTERPOLATE = torch.ops._tilework.interpolate.default


def keep_interpolation_whole(module: fx.GraphModule) -> None:
    """Tracing would turn it into dozens of gathers and blends."""
    for node in module.graph.find_nodes(op="call_function", target=F.interpolate):
        bound = inspect.signature(F.interpolate).bind(*node.args, **node.kwargs)
        bound.apply_defaults()
        x, size, scale, *settings = bound.arguments.values()
        given, result = x.meta["example_value"], node.meta["example_value"]
        sizes, scales = (_per_axis(each, given.dim() - 2) for each in (size, scale))
        is_plain = all(isinstance(each, int | float) for each in scales or ()) and all(
            isinstance(each.meta["example_value"], torch.SymInt)
            for each in sizes or ()
            if isinstance(each, fx.Node)
        )
        if is_plain and given.dtype == result.dtype and settings[0] != "area":  # that is a pool
            node.target, node.args, node.kwargs = INTERPOLATE, (x, sizes, scales, *settings), {}
    module.recompile()


def _per_axis(given: Any, count: int) -> list[Any] | None:
    if given is None:
        return None
    return list(given) if isinstance(given, list | tuple) else [given] * count


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    q, k, v = (
        F.linear(x, weight, bias).unflatten(-1, (heads, -1)).transpose(1, 2)
        for x, weight, bias in zip(
            (query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True
        )
    )
    scores = (q / math.sqrt(width // heads)) @ k.mT
    if mask is not None:
        hidden = (mask[:, None, None] if mask_type == 1 else mask) != 0
        scores = scores + q.new_zeros(()).masked_fill(hidden, -math.inf)
    weights = scores.softmax(-1)
    y = F.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return y, (weights.mean(1) if average else weights) if need_weights else None


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    epsilon: float,
    *rest: Any,
) -> Tensor:
    norms, (up_weight, up_bias, down_weight, down_bias) = (rest[:2], rest[2:4]), rest[4:8]
    mask, mask_type = (*rest[8:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        weights = in_weight, in_bias, out_weight, out_bias
        return _attention(x, x, x, width, heads, *weights, mask, False, False, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        inner = F.linear(x, up_weight, up_bias)
        return F.linear(F.gelu(inner) if use_gelu else F.relu(inner), down_weight, down_bias)

    for block, (scale, bias) in zip((attend, feed_forward), norms, strict=True):
        if norm_first:
            x = x + block(F.layer_norm(x, (width,), scale, bias, epsilon))
        else:
            x = F.layer_norm(x + block(x), (width,), scale, bias, epsilon)
    return x.contiguous()


# The fused layers behind nn.MultiheadAttention and nn.TransformerEncoderLayer.
DECOMPOSITIONS: dict[Any, Any] = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
