"""Views, and the operators that only move values."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from tilework.torch._compiler.aten.products import unfolded_product
from tilework.torch._compiler.builder import Builder, converts, require
from tilework.torch._compiler.nodes import are_equal, example_of, is_empty, shape_of

_END = 2**62  # of any axis


def _keeps_shape(b: Builder, x: fx.Node) -> bool:
    return are_equal(shape_of(x), tuple(b.result.shape))


@converts(
    "view", "_unsafe_view", "unsqueeze", "squeeze", "squeeze.dim", "squeeze.dims", "alias", "detach"
)
def _reshape(b: Builder, x: fx.Node, sizes_or_axes: Any = None) -> Any:
    if _keeps_shape(b, x):
        return b.value(x)
    return unfolded_product(b, x) or b.reshape(x, b.result.shape)


@converts("as_strided")
def _restride(b: Builder, x: fx.Node, sizes: Any, strides: Any, offset: Any) -> Any:
    """Adaptive pools use it to change the strides of axes of size 1."""
    given = example_of(x)
    require(
        _keeps_shape(b, x)
        and are_equal(given.storage_offset(), b.result.storage_offset())
        and all(
            are_equal(size, 1) or are_equal(before, after)
            for size, before, after in zip(
                given.shape, given.stride(), b.result.stride(), strict=True
            )
        ),
        "it reads memory as PyTorch lays it out",
    )
    return b.value(x)


@converts("expand")
def _expand(b: Builder, x: fx.Node, sizes: Any, implicit: bool) -> Any:
    if _keeps_shape(b, x):
        return b.value(x)
    return b.add("Expand", x=x, shape=b.integers(b.result.shape))


@converts("permute")
def _permute(b: Builder, x: fx.Node, order: Sequence[int]) -> Any:
    return b.add("Transpose", x=x, perm=[axis % len(order) for axis in order])


@converts("transpose.int", "t")
def _transpose(b: Builder, x: fx.Node, first: int = 0, second: int = -1) -> Any:
    order = list(range(b.result.dim()))
    require(order, "it has no axes")
    order[first], order[second] = order[second], order[first]
    return _permute(b, x, order)


@converts("slice.Tensor")
def _slice(b: Builder, x: fx.Node, axis: int, start: Any, end: Any, step: Any) -> Any:
    if _keeps_shape(b, x):
        return b.value(x)
    return b.slice(x, axis, start or 0, _END if end is None else end, step)


def _from_start(index: Any, size: Any) -> Any:
    index = example_of(index)
    return index if isinstance(index, int) and index >= 0 else index % size


@converts("select.int")
def _select(b: Builder, x: fx.Node, axis: int, index: Any) -> Any:
    start = _from_start(index, shape_of(x)[axis])
    return b.add("Squeeze", x=b.slice(x, axis, start, start + 1), axes=[axis])


@converts("unbind.int")
def _unbind(b: Builder, x: fx.Node, axis: int) -> Any:
    return [_select(b, x, axis, index) for index in range(len(b.results))]


@converts("split.Tensor", "split_with_sizes")
def _split(b: Builder, x: fx.Node, _: Any, axis: int) -> Any:
    parts, start = [], 0
    for part in b.results:
        parts.append(b.slice(x, axis, start, start + part.shape[axis]))
        start += part.shape[axis]
    return parts


@converts("cat")
def _concatenate(b: Builder, parts: Sequence[fx.Node], axis: int) -> Any:
    values = [b.cast(x, b.result.dtype) for x in parts if not is_empty(example_of(x))]
    return b.add("Concat", inputs=values, axis=axis) if len(values) > 1 else values[0]


@converts("stack")
def _stack(b: Builder, parts: Sequence[fx.Node], axis: int) -> Any:
    values = [b.add("Unsqueeze", x=b.cast(x, b.result.dtype), axes=[axis]) for x in parts]
    return b.add("Concat", inputs=values, axis=axis)


def _replace(b: Builder, x: fx.Node, part: Any, axis: int, start: Any, end: Any) -> Any:
    before, after = b.slice(x, axis, 0, start), b.slice(x, axis, end, _END)
    return b.add("Concat", inputs=[before, b.cast(part, b.result.dtype), after], axis=axis)


@converts("slice_scatter")
def _slice_scatter(
    b: Builder, x: fx.Node, part: fx.Node, axis: int, start: Any, end: Any, step: Any
) -> Any:
    require(step == 1, "it has a step")
    if _keeps_shape(b, part):
        return b.value(part)
    return _replace(b, x, part, axis, start or 0, _END if end is None else end)


@converts("select_scatter")
def _select_scatter(b: Builder, x: fx.Node, part: fx.Node, axis: int, index: Any) -> Any:
    start = _from_start(index, shape_of(x)[axis])
    return _replace(b, x, b.add("Unsqueeze", x=part, axes=[axis]), axis, start, start + 1)


@converts("roll")
def _roll(b: Builder, x: fx.Node, shifts: Sequence[Any], axes: Sequence[int]) -> Any:
    require(axes, "it rolls all the axes as one")
    y = b.value(x)
    for shift, axis in zip(shifts, axes, strict=True):
        cut = -example_of(shift) % shape_of(x)[axis]
        y = b.add(
            "Concat", inputs=[b.slice(y, axis, cut, _END), b.slice(y, axis, 0, cut)], axis=axis
        )
    return y


@converts("flip")
def _flip(b: Builder, x: fx.Node, axes: Sequence[int]) -> Any:
    return functools.reduce(lambda y, axis: b.slice(y, axis, -1, -_END, -1), axes, b.value(x))


@converts("repeat")
def _repeat(b: Builder, x: fx.Node, repeats: Sequence[Any]) -> Any:
    shape = (1,) * (len(repeats) - len(shape_of(x))) + shape_of(x)
    return b.add("Tile", x=b.reshape(x, shape), repeats=b.integers(repeats))


@converts("channel_shuffle")
def _shuffle(b: Builder, x: fx.Node, groups: int) -> Any:
    batch, channels, *rest = shape_of(x)
    grouped = b.reshape(x, [batch, groups, channels // groups, *rest])
    order = [0, 2, 1, *range(3, 3 + len(rest))]
    return b.reshape(b.add("Transpose", x=grouped, perm=order), b.result.shape)


def _pad(mode: str, b: Builder, x: fx.Node, pads: Sequence[Any], value: Any = None) -> Any:
    """PyTorch lists the sides of the last axis first, and Tilework all the starts."""
    is_plain = mode == "constant" or all(isinstance(each, int) and each >= 0 for each in pads)
    require(is_plain, "it may crop as well")
    sides = [*pads, *[0] * (2 * b.result.dim() - len(pads))]
    if all(each == 0 for each in sides):
        return b.value(x)
    filler = None if value is None else b.cast(value, b.result.dtype)
    listed = b.integers([*sides[-2::-2], *sides[::-2]])
    return b.add("Pad", x=x, pads=listed, value=filler, mode=mode)


converts("constant_pad_nd")(functools.partial(_pad, "constant"))
converts(*(f"reflection_pad{n}d" for n in (1, 2, 3)))(functools.partial(_pad, "reflect"))
converts(*(f"replication_pad{n}d" for n in (1, 2, 3)))(functools.partial(_pad, "edge"))
converts("tril")(lambda b, x, k: b.add("Trilu", x=x, k=b.cast(k, torch.int64), upper=0))
converts("triu")(lambda b, x, k: b.add("Trilu", x=x, k=b.cast(k, torch.int64), upper=1))


@converts("index.Tensor")
def _index(b: Builder, x: fx.Node, indices: Sequence[fx.Node | None]) -> Any:
    axes = [axis for axis, each in enumerate(indices) if each is not None]
    require(len(axes) == 1, "it has indices for several axes")
    chosen = indices[axes[0]]
    require(example_of(chosen).dtype in (torch.int32, torch.int64), "it has a mask for indices")
    return b.add("Gather", data=x, indices=chosen, axis=axes[0])
