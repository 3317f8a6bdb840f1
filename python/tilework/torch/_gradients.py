"""The float operators' gradients, composed from PyTorch's own operators."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from tilework.torch._operators import LIBRARY, four_pads, reduced_axes

# From the result's gradient, which inputs need one, the result and the inputs, to the gradients of
# some of the inputs by position.
Rule: TypeAlias = Callable[..., dict[int, Tensor | None]]


def _gradient_of(
    name: str, reads_result: Callable[[tuple[Any, ...]], bool] = lambda inputs: False
) -> Callable[[Rule], Rule]:
    """A result that is not saved may be changed in place afterwards, as by an in-place ReLU."""

    def register(rule: Rule) -> Rule:
        def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
            ctx.others = [None if isinstance(each, Tensor) else each for each in inputs]
            tensors = [each if isinstance(each, Tensor) else None for each in inputs]
            ctx.save_for_backward(output if reads_result(inputs) else None, *tensors)

        def backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
            result, *tensors = ctx.saved_tensors
            inputs = [o if t is None else t for t, o in zip(tensors, ctx.others, strict=True)]
            needed = [t is not None and t.requires_grad for t in tensors]
            found = rule(gradient, needed, result, *inputs)
            # PyTorch leaves out trailing arguments that have their defaults.
            return tuple(
                found.get(i) if needed[i] else _nothing_for(need)
                for i, need in enumerate(ctx.needs_input_grad)
            )

        torch.library.register_autograd(
            f"tilework::{name}", backward, setup_context=save, lib=LIBRARY
        )
        return rule

    return register


def _nothing_for(need: object) -> list[None] | None:
    return [None] * len(need) if isinstance(need, list | tuple) else None


def _within(gradient: Tensor, x: Tensor, low: float | None, high: float | None) -> Tensor:
    """None passes where x has reached a bound."""
    if low is not None:
        gradient = torch.where(x > low, gradient, 0)
    return gradient if high is None else torch.where(x < high, gradient, 0)


@_gradient_of("conv2d", lambda inputs: inputs[7:9] != (None, None))
def _conv2d(
    gradient: Tensor, needed: list[bool], y: Tensor | None, x: Tensor, filter: Tensor, *rest: Any
) -> dict[int, Tensor | None]:
    _, strides, pads, dilations, groups, low, high, *_ = rest
    if y is not None:
        gradient = _within(gradient, y, low, high)
    top, bottom, left, right = four_pads(pads)
    height, width = x.shape[2:]
    # PyTorch pads both sides alike, so the difference is padded here.
    both = [min(top, bottom), min(left, right)]
    top, bottom, left, right = top - both[0], bottom - both[0], left - both[1], right - both[1]
    if top or bottom or left or right:
        x = F.pad(x, (left, right, top, bottom))
    for_x, for_filter, for_bias = torch.ops.aten.convolution_backward(
        *(gradient, x, filter, filter.shape[:1], strides, both, dilations),
        *(False, [0, 0], groups, needed[:3]),
    )
    if needed[0]:
        for_x = for_x[..., top : top + height, left : left + width]
    return {0: for_x, 1: for_filter, 2: for_bias, 9: gradient}


@_gradient_of("matmul", lambda inputs: inputs[3:5] != (None, None))
def _matmul(
    gradient: Tensor, needed: list[bool], y: Tensor | None, a: Tensor, b: Tensor, *rest: Any
) -> dict[int, Tensor | None]:
    bias, low, high, _ = rest
    if y is not None:
        gradient = _within(gradient, y, low, high)
    # With the axes that a vector leaves out.
    left, right, matrices = a, b, gradient
    if b.dim() == 1:
        right, matrices = b.unsqueeze(-1), matrices.unsqueeze(-1)
    if a.dim() == 1:
        left, matrices = a.unsqueeze(0), matrices.unsqueeze(-2)
    return {
        0: (matrices @ right.mT).sum_to_size(left.shape).view_as(a) if needed[0] else None,
        1: (left.mT @ matrices).sum_to_size(right.shape).view_as(b) if needed[1] else None,
        2: matrices.sum_to_size(bias.shape) if needed[2] else None,
        5: gradient,
    }


@_gradient_of("clip")
def _clip(
    gradient: Tensor, needed: list[bool], _: None, x: Tensor, low: Any, high: Any
) -> dict[int, Tensor | None]:
    return {0: _within(gradient, x, low, high)}


@_gradient_of("where")
def _where(
    gradient: Tensor, needed: list[bool], _: None, condition: Tensor, x: Tensor, y: Tensor
) -> dict[int, Tensor | None]:
    chosen = condition != 0
    return {
        1: torch.where(chosen, gradient, 0).sum_to_size(x.shape),
        2: torch.where(chosen, 0, gradient).sum_to_size(y.shape),
    }


@_gradient_of("gather")
def _gather(
    gradient: Tensor, needed: list[bool], _: None, data: Tensor, indices: Tensor, axis: int
) -> dict[int, Tensor | None]:
    axis %= data.dim()
    flat = torch.where(indices < 0, indices + data.shape[axis], indices).reshape(-1)
    rows = gradient.reshape(*data.shape[:axis], flat.shape[0], *data.shape[axis + 1 :])
    return {0: gradient.new_zeros(data.shape).index_add(axis, flat, rows)}


def _with_axes(reduced: Tensor, x: Tensor, gone: list[int]) -> Tensor:
    return reduced.reshape([1 if axis in gone else size for axis, size in enumerate(x.shape)])


@_gradient_of("reduce_sum")
def _sum(
    gradient: Tensor, needed: list[bool], _: None, x: Tensor, axes: Any, keepdims: bool
) -> dict[int, Tensor | None]:
    return {0: _with_axes(gradient, x, reduced_axes(x.dim(), axes)).expand(x.shape)}


@_gradient_of("reduce_mean")
def _mean(
    gradient: Tensor, needed: list[bool], _: None, x: Tensor, axes: Any, keepdims: bool
) -> dict[int, Tensor | None]:
    count = math.prod(x.shape[axis] for axis in reduced_axes(x.dim(), axes))
    return _sum(gradient / count, needed, None, x, axes, keepdims)


@_gradient_of("reduce_max", lambda inputs: True)
@_gradient_of("reduce_min", lambda inputs: True)
def _extreme(
    gradient: Tensor, needed: list[bool], y: Tensor, x: Tensor, axes: Any, keepdims: bool
) -> dict[int, Tensor | None]:
    """Ties share it evenly, as in `torch.amax`."""
    gone = reduced_axes(x.dim(), axes)
    if not gone:
        return {0: gradient}
    winners = x == _with_axes(y, x, gone)
    return {0: _with_axes(gradient, x, gone) / winners.sum(gone, keepdim=True) * winners}


@_gradient_of("bounding_box_encode")
def _boxes(
    gradient: Tensor, needed: list[bool], _: None, anchor: Tensor, truth: Tensor, *rest: Any
) -> dict[int, Tensor | None]:
    p, g = anchor.float(), truth.float()
    scaled = torch.stack([gradient[..., i].float() / std for i, std in enumerate(rest[1])], -1)
    p_size, g_size = p[..., 2:] - p[..., :2] + 1, g[..., 2:] - g[..., :2] + 1
    offset = ((g[..., :2] - p[..., :2]) + (g[..., 2:] - p[..., 2:])) / 2
    for_centre = scaled[..., :2] / p_size

    def for_corners(centre: Tensor, size: Tensor) -> Tensor:
        return torch.cat([centre / 2 - size, centre / 2 + size], -1).to(anchor.dtype)

    return {
        0: for_corners(-for_centre, -(for_centre * offset + scaled[..., 2:]) / p_size),
        1: for_corners(for_centre, scaled[..., 2:] / g_size),
    }


@_gradient_of("bounding_box_decode", lambda inputs: inputs[4] is not None)
def _decode(
    gradient: Tensor,
    needed: list[bool],
    y: Tensor | None,
    anchor: Tensor,
    deltas: Tensor,
    *rest: Any,
) -> dict[int, Tensor | None]:
    means, stds, image, clip = rest
    p, g = anchor.float(), gradient.float()
    if y is not None:
        g = torch.stack(
            [_within(g[..., i], y[..., i], 0, image[1 - i % 2] - 1) for i in range(4)], -1
        )
    raw = torch.stack([deltas[..., i].float() * stds[i] + means[i] for i in range(4)], -1)
    most = abs(math.log(clip)) if clip else math.inf
    size, ratio = p[..., 2:] - p[..., :2] + 1, raw[..., 2:].clamp(-most, most).exp()
    for_centre, for_side = g[..., :2] + g[..., 2:], (g[..., 2:] - g[..., :2]) / 2
    for_size = for_centre * raw[..., :2] + for_side * (ratio - 1)
    for_growth = _within(for_side * size * ratio, raw[..., 2:], -most, most)
    for_raw = torch.cat([for_centre * size, for_growth], -1)
    return {
        0: (g + torch.cat([-for_size, for_size], -1)).to(anchor.dtype),
        1: torch.stack([for_raw[..., i] * stds[i] for i in range(4)], -1).to(anchor.dtype),
    }


@_gradient_of("box_iou")
def _iou(
    gradient: Tensor, needed: list[bool], _: None, first: Tensor, second: Tensor
) -> dict[int, Tensor | None]:
    a, b = first.float().unsqueeze(-2), second.float().unsqueeze(-3)
    shared = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    sides = shared.clamp(min=0)

    def area(box: Tensor) -> Tensor:
        return (box[..., 2:3] - box[..., :1]) * (box[..., 3:] - box[..., 1:2])

    both = sides[..., :1] * sides[..., 1:]
    union = area(a) + area(b) - both
    weight = gradient.float().unsqueeze(-1) / union.square()
    for_shared = torch.where(shared >= 0, weight * (union + both) * sides.flip(-1), 0)

    def for_box(own: Tensor, other: Tensor, given: Tensor) -> Tensor:
        for_size = -weight * both * (own[..., 2:] - own[..., :2]).flip(-1)
        is_inner = ((own - other).sign() + 1) / 2  # a tie counts half, as in torch.maximum
        low = -for_size - for_shared * is_inner[..., :2]
        high = for_size + for_shared * (1 - is_inner[..., 2:])
        return torch.cat([low, high], -1).sum_to_size(own.shape).view_as(given).to(given.dtype)

    return {0: for_box(a, b, first), 1: for_box(b, a, second)}


@_gradient_of("roi_align")
def _roi_align(
    gradient: Tensor, needed: list[bool], _: None, x: Tensor, boxes: Tensor, *rest: Any
) -> dict[int, Tensor | None]:
    """As in torchvision, none reaches the boxes.

    A pixel's weight is its row's times its column's. The operator itself gives each of those, from
    an image one pixel wide in which channel i marks row i.
    """
    _size, scale, *options = rest
    sample, left, top, right, bottom = boxes.detach().float().unbind(1)

    def weights(first: Tensor, last: Tensor, pixels: int, bins: int) -> Any:
        zero = torch.zeros_like(first)
        strips = torch.stack([zero, zero, first, zero + 0.5 / scale, last], 1)
        marks = torch.eye(pixels).view(1, pixels, pixels, 1)
        return torch.ops.tilework.roi_align(marks, strips, [bins, 1], scale, *options)[..., 0]

    rows = weights(top, bottom, x.shape[2], gradient.shape[2])
    columns = weights(left, right, x.shape[3], gradient.shape[3])
    of_sample = rows * (sample == torch.arange(x.shape[0])[:, None])[..., None, None]
    spread = torch.einsum("kcij,kwj->kciw", gradient.float(), columns)
    return {0: torch.einsum("nkhi,kciw->nchw", of_sample, spread).to(x.dtype)}


for _name in ("ones_like", "nms"):
    torch.library.register_autograd(
        f"tilework::{_name}",
        lambda ctx, gradient: (None,) * len(ctx.needs_input_grad),
        setup_context=lambda ctx, inputs, output: ctx.mark_non_differentiable(output),
        lib=LIBRARY,
    )
