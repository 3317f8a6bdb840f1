"""Reductions. `axes=None` reduces every axis, and `axes=()` none."""

from collections.abc import Sequence
from typing import TypeAlias

from tilework import _native
from tilework._autograd import through_autograd
from tilework._typing import Array

Axes: TypeAlias = int | Sequence[int] | None


def reduce_max(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The largest value over `axes`. A NaN anywhere gives NaN."""
    try:
        return _native.reduce_max(x, axes, keepdims, out)
    except _native.NeedsAutograd:
        return through_autograd("reduce_max", out, x, axes, keepdims)


def reduce_min(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The smallest value over `axes`. A NaN anywhere gives NaN."""
    try:
        return _native.reduce_min(x, axes, keepdims, out)
    except _native.NeedsAutograd:
        return through_autograd("reduce_min", out, x, axes, keepdims)


def reduce_mean(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The mean over `axes`, in the type of `x`. An integer mean truncates toward zero."""
    try:
        return _native.reduce_mean(x, axes, keepdims, out)
    except _native.NeedsAutograd:
        return through_autograd("reduce_mean", out, x, axes, keepdims)


def reduce_sum(
    x: Array, axes: Axes = None, keepdims: bool = False, *, out: Array | None = None
) -> Array:
    """The sum over `axes`, in the type of `x`. An integer sum wraps."""
    try:
        return _native.reduce_sum(x, axes, keepdims, out)
    except _native.NeedsAutograd:
        return through_autograd("reduce_sum", out, x, axes, keepdims)
