"""Pools and resampling."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx

from tilework.torch._compiler.aten.products import both_sides
from tilework.torch._compiler.builder import Builder, converts, require
from tilework.torch._compiler.nodes import are_equal, hint_of, shape_of

_NEAREST, _LINEAR = ("nearest", "nearest-exact"), ("linear", "bilinear", "trilinear")
_GRID_PADDINGS = {0: "zeros", 1: "border", 2: "reflection"}


def _pool(
    op: str, axes: int, b: Builder, x: fx.Node, window: Sequence[Any], **attributes: Any
) -> Any:
    require(b.result.dim() == axes + 2, "it has no batch axis")
    kernel, strides, padding = window
    return b.add(
        op,
        x=x,
        kernel_shape=[*kernel] * (axes // len(kernel)),
        strides=strides or kernel,
        pads=both_sides(padding, axes),
        **attributes,
    )


def _max_pool(axes: int, b: Builder, x: fx.Node, *settings: Any) -> Any:
    *window, dilations, ceil_mode = settings
    return _pool("MaxPool", axes, b, x, window, dilations=dilations, ceil_mode=ceil_mode)


def _average_pool(axes: int, b: Builder, x: fx.Node, *settings: Any) -> Any:
    *window, ceil_mode, counts_padding, divisor = settings
    require(divisor is None, "it has a divisor of its own")
    return _pool(
        "AveragePool", axes, b, x, window, ceil_mode=ceil_mode, count_include_pad=counts_padding
    )


def _adaptive_pool(op: str, axes: int, b: Builder, x: fx.Node, _: Any) -> Any:
    require(b.result.dim() == axes + 2, "it has no batch axis")
    given, wanted = shape_of(x)[2:], tuple(b.result.shape[2:])
    if are_equal(wanted, (1,) * axes):
        return b.add(f"Global{op}", x=x)
    kernel = _ratios(given, wanted)
    require(kernel, "its windows may differ in size")
    return _pool(op, axes, b, x, (kernel, kernel, [0]))


for _n in (2, 3):
    converts(f"max_pool{_n}d_with_indices", layer=True)(partial(_max_pool, _n))
    converts(f"avg_pool{_n}d", layer=True)(partial(_average_pool, _n))
    converts(f"adaptive_max_pool{_n}d", layer=True)(partial(_adaptive_pool, "MaxPool", _n))
    converts(f"_adaptive_avg_pool{_n}d", layer=True)(partial(_adaptive_pool, "AveragePool", _n))


def _ratios(large: Sequence[Any], small: Sequence[Any]) -> list[int] | None:
    """If they are whole, and the same for all open sizes."""
    ratios = [hint_of(a) // hint_of(b) for a, b in zip(large, small, strict=True)]
    multiples = tuple(size * ratio for size, ratio in zip(small, ratios, strict=True))
    return ratios if are_equal(tuple(large), multiples) else None


@converts("_tilework.interpolate", layer=True)
def _interpolate(b: Builder, x: fx.Node, _: Any, scales: list[float] | None, *settings: Any) -> Any:
    mode, align_corners, recomputes, antialias = settings
    require(mode in _NEAREST + _LINEAR or mode == "bicubic", f"it has the mode {mode!r}")
    require(b.result.is_floating_point() and not antialias, "it smooths, or has integers")
    given, wanted = shape_of(x)[2:], tuple(b.result.shape[2:])
    axes, scales = list(range(2, b.result.dim())), None if recomputes else scales
    ratios = _ratios(wanted, given)
    sizes = {"sizes": b.integers(wanted)} if ratios is None else {"scales": ratios}
    if mode in _NEAREST:
        factors = [scales[i] if scales else None for i in range(len(axes))]
        require(
            not any(map(partial(_kernels_differ, mode), factors, given, wanted)),
            "which pixel is nearest depends on the kernel that PyTorch picks",
        )
        if ratios is not None and scales in (None, ratios) and all(map(_is_power_of_two, ratios)):
            return b.add(
                "Resize", x=x, **sizes, axes=axes, coordinates="asymmetric", rounding="floor"
            )
        # PyTorch's own rounding decides which pixel is nearest.
        y = b.value(x)
        for i, axis in enumerate(axes):
            pick = partial(_nearest, mode, factors[i])
            indices = b.computed(pick, given[i], wanted[i], length=wanted[i])
            y = b.add("Gather", data=y, indices=indices, axis=axis)
        return y
    is_by_sizes = scales is None or align_corners or scales == ratios
    inverses = [round(1 / scale) for scale in scales or ()]
    require(
        is_by_sizes or (_ratios(given, wanted) == inverses and scales == [1 / n for n in inverses]),
        "its scale may not be the ratio of its sizes",
    )
    return b.add(
        "Interpolate",
        x=x,
        **sizes,
        axes=axes,
        mode="cubic" if mode == "bicubic" else "linear",
        coordinates="align_corners" if align_corners else "half_pixel",
    )


def _kernels_differ(mode: str, scale: float | None, given: Any, wanted: Any) -> bool:
    """Some of PyTorch's ignore the scale where a size stays or doubles, or break ties otherwise."""
    if not isinstance(given, int) or not isinstance(wanted, int):
        if mode == "nearest-exact":  # only an enlargement by a whole factor never has a tie
            ratios = _ratios([wanted], [given])
            return ratios is None or scale not in (None, *ratios)
        return scale is not None and (1 < scale < 1.5 or 2 < scale < 2.5)  # for sizes from 2 on
    if given > 1 and any(wanted == n * given and scale not in (None, n) for n in (1, 2)):
        return True
    places = torch.arange(given, dtype=torch.float32, device="cpu").expand(1, 4, 1, given)
    image = places.contiguous(memory_format=torch.channels_last)
    with torch._C._DisablePythonDispatcher():  # under which tracing runs formulas, not kernels
        picked = F.interpolate(image, None if scale else (1, wanted), scale and (1.0, scale), mode)
        return not torch.equal(picked[0, 0, 0].long(), _nearest(mode, scale, given, wanted))


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def _nearest(mode: str, scale: float | None, given: int, wanted: int) -> Tensor:
    places = torch.arange(given, dtype=torch.float32, device="cpu").view(1, 1, -1)
    return F.interpolate(places, None if scale else wanted, scale, mode).flatten().long()


@converts("grid_sampler_2d", "grid_sampler_3d", layer=True)
def _grid_sample(
    b: Builder, x: fx.Node, grid: fx.Node, mode: int, padding: int, align_corners: bool
) -> Any:
    require(mode == 0, "it does not interpolate linearly")
    require(padding in _GRID_PADDINGS, f"it has the padding mode {padding}")
    padding_mode = _GRID_PADDINGS[padding]
    return b.add(
        "GridSample", x=x, grid=grid, padding_mode=padding_mode, align_corners=align_corners
    )


converts("pixel_shuffle")(lambda b, x, n: b.add("DepthToSpace", x=x, blocksize=n, mode="CRD"))
converts("pixel_unshuffle")(lambda b, x, n: b.add("SpaceToDepth", x=x, blocksize=n, mode="CRD"))
