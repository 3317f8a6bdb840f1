"""Reductions. `axes=None` reduces every axis, and `axes=()` none."""

from collections.abc import Sequence
from typing import TypeAlias

from tilework import _native
from tilework._typing import Array

Axes: TypeAlias = int | Sequence[int] | None


def reduce_max(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The largest value over `axes`. A NaN anywhere gives NaN."""
    return _native.reduce_max(x, axes, keepdims, out)


def reduce_min(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The smallest value over `axes`. A NaN anywhere gives NaN."""
    return _native.reduce_min(x, axes, keepdims, out)


def reduce_mean(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The mean over `axes`, in the type of `x`. An integer mean truncates toward zero."""
    return _native.reduce_mean(x, axes, keepdims, out)


def reduce_sum(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The sum over `axes`, in the type of `x`. An integer sum wraps."""
    return _native.reduce_sum(x, axes, keepdims, out)
