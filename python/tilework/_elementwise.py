"""Operators that work element by element, or box by box."""

from collections.abc import Sequence

from tilework import _native
from tilework._autograd import through_autograd
from tilework._typing import Array


def clip(
    x: Array, min: float | None = None, max: float | None = None, *, out: Array | None = None
) -> Array:
    """`minimum(maximum(x, min), max)` with scalar bounds. NaN stays NaN.

    Bounds round to nearest for float arrays. For integer arrays they round inward and saturate.
    """
    try:
        return _native.clip(x, min, max, out)
    except _native.NeedsAutograd:
        return through_autograd("clip", out, x, min, max)


def where(condition: Array, x: Array, y: Array, *, out: Array | None = None) -> Array:
    """`x` where the bool or uint8 `condition` is not zero, else `y`. All three broadcast."""
    try:
        return _native.where(condition, x, y, out)
    except _native.NeedsAutograd:
        return through_autograd("where", out, condition, x, y)


def ones_like(x: Array, *, out: Array | None = None) -> Array:
    """Ones, in the shape and type of `x`."""
    try:
        return _native.ones_like(x, out)
    except _native.NeedsAutograd:
        return through_autograd("ones_like", out, x)


def bounding_box_encode(
    anchor_box: Array,
    ground_truth_box: Array,
    means: Sequence[float] = (0, 0, 0, 0),
    stds: Sequence[float] = (1, 1, 1, 1),
    *,
    out: Array | None = None,
) -> Array:
    """A detector's regression targets `(dx, dy, dw, dh)` for boxes `[..., 4]` of `x1, y1, x2, y2`.

    A box's width is `x2 - x1 + 1`. The targets are normalised as `(raw - means) / stds`.
    """
    try:
        return _native.bounding_box_encode(anchor_box, ground_truth_box, means, stds, out)
    except _native.NeedsAutograd:
        return through_autograd(
            "bounding_box_encode", out, anchor_box, ground_truth_box, means, stds
        )
