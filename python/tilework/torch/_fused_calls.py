"""The calls that stand for several nodes of a traced model. Each falls back on those nodes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import tilework as tw
from tilework.torch._conv2d import Bounds, Conv2d, statistics_of
from tilework.torch._operators import conv2d_shape
from tilework.torch._packing import Packed, is_watchable, runs_on_tilework


def _packable(x: Tensor, module: nn.Module) -> tuple[Tensor, Tensor | None] | None:
    weight, bias = module._parameters.get("weight"), module._parameters.get("bias")
    if weight is None or not (is_watchable(weight, bias) and runs_on_tilework(x)):
        return None
    return weight, bias


def fused_conv(conv: Any, norm: Any, bounds: Bounds | None) -> Callable[[Tensor, Any], Tensor]:
    def convolve(x: Tensor, residual: Any) -> Tensor:
        tensors = _packable(x, conv) if x.dim() == 4 else None
        y: Tensor
        if tensors is None or any(t is None or t.is_inference() for t in statistics_of(norm)[2:4]):
            y = conv(x) if norm is None else norm(conv(x))
        else:
            x = x.contiguous(memory_format=torch.channels_last)
            if residual is None or _is_like_result(residual, x, conv, tensors[0]):
                y = conv._run_packed(x, *tensors, norm, bounds, residual)
                return y
            y = conv._run_packed(x, *tensors, norm)
        y = y if residual is None else y + residual
        return y if bounds is None else y.clamp(*bounds)

    return convolve


def packed_linear(linear: nn.Linear) -> Callable[[Tensor], Tensor]:
    packed = Packed()

    def multiply(x: Tensor) -> Tensor:
        tensors = _packable(x, linear) if x.dim() > 0 and x.numel() > 0 else None
        y: Tensor
        if tensors is None:
            y = linear(x)
            return y
        weight, bias = tensors
        conv = packed.get(tensors, weight.shape, lambda: tw.Conv2d(weight[..., None, None], bias))
        y = x.new_empty((*x.shape[:-1], weight.shape[0]))
        conv(_as_image(x), out=_as_image(y))
        return y

    return multiply


def _as_image(rows: Tensor) -> Tensor:
    """One row of pixels, whose channels are the last axis."""
    return rows.reshape(1, 1, rows.shape[:-1].numel(), rows.shape[-1]).permute(0, 3, 1, 2)


def _is_like_result(residual: object, x: Tensor, conv: Conv2d, weight: Tensor) -> bool:
    if type(residual) is not Tensor or residual.dtype != x.dtype or conv.padding_mode != "zeros":
        return False
    return residual.shape == conv2d_shape(x.shape, weight.shape, *conv._window())
