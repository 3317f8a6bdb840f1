"""The calls that stand for several nodes of a captured graph.

What Dynamo guards, such as types and devices, has been checked once by the rewriting.
"""

from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

import tilework as tw
from tilework._conv2d import Algorithm
from tilework.torch._operators import conv2d_shape
from tilework.torch._packing import packed

Bounds: TypeAlias = tuple[float | None, float | None]
Norm: TypeAlias = tuple[Tensor, Tensor, Tensor | None, Tensor | None, float]  # as F.batch_norm's
Order: TypeAlias = tuple[int, ...]  # of the axes in memory, outermost first

_CHANNELS_LAST = (0, 2, 3, 1)
_MOST_DEVIATIONS = 8


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Any,
    algorithm: Algorithm,
    norm: Norm | None,
    residual: Tensor | None,
    bounds: Bounds | None,
    order: Order | None = None,
) -> Tensor:
    """The result is channels-last, unless there is an `order`."""

    def make() -> tw.Conv2d | None:
        tensors = (weight, bias) if norm is None else _folded(weight, bias, norm)
        return tensors and tw.Conv2d(*tensors, *window, activation=bounds, algorithm=algorithm)

    y: Tensor
    statistics = () if norm is None else norm[:4]
    # A convolution that is called in several places may absorb other nodes in each.
    settings = window, algorithm, bounds, norm and (id(norm[0]), norm[4])
    if conv := packed(weight, (bias, *statistics), settings, make):
        out = None
        if order is not None or x.stride(1) != 1:
            shape = conv2d_shape(x.shape, weight.shape, *window[:3])
            out = _empty(x, shape, order or _CHANNELS_LAST)
        y = conv(x, residual=residual, out=out)
        return y
    assert norm is not None
    mean, variance, scale, offset, epsilon = norm
    y = convolve(x, weight, bias, window, algorithm, None, None, None)
    y = F.batch_norm(y, mean, variance, scale, offset, eps=epsilon)
    y = y if residual is None else y + residual
    y = y if bounds is None else y.clamp(*bounds)
    return y if order is None else laid(y, order)


def _folded(weight: Tensor, bias: Tensor | None, norm: Norm) -> tuple[Tensor, Tensor] | None:
    """None where the folded tensors would be much less precise than the two steps."""
    mean, variance, scale, offset, epsilon = norm
    deviation = (variance.double() + epsilon).sqrt()
    centre = mean.double() - (0 if bias is None else bias.double())
    factor = (1 if scale is None else scale) / deviation
    exact = weight * factor.view(-1, 1, 1, 1)
    scaled = exact.to(weight.dtype)
    shift = ((0 if offset is None else offset) - centre * factor).to(weight.dtype)
    sound = scaled.isfinite().all() and shift.isfinite().all()
    if sound and weight.dtype != torch.float32:
        # In 16 bits a channel's weights may underflow, or its mean dwarf its deviation.
        error, size = ((each.abs().sum((1, 2, 3))) for each in (scaled - exact, exact))
        precise = error <= size * torch.finfo(weight.dtype).eps
        sound = (precise & (centre.abs() <= _MOST_DEVIATIONS * deviation)).all()
    return (scaled, shift) if sound else None


def multiply(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, with the weight packed."""
    y: Tensor = packed(weight, (bias,), None, lambda: tw.Linear(weight, bias))(x)
    return y


def laid(x: Tensor, order: Order) -> Tensor:
    """`x` itself if it lies in that order without gaps, or else a copy that does."""
    if x.stride() == _strides(x.shape, order):
        return x
    return _empty(x, x.shape, order).copy_(x)


def _empty(like: Tensor, shape: tuple[int, ...], order: Order) -> Tensor:
    return like.new_empty_strided(shape, _strides(shape, order))


def _strides(shape: tuple[int, ...], order: Order) -> tuple[int, ...]:
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= max(shape[axis], 1)
    return tuple(strides)
