"""Operators on indices.

On a GPU each waits for its kernel, to raise an error for a bad value. With `check=False`, or during
a capture, it does not: such places get zero, and `synchronize` or the next checked call raises.
"""

from tilework import _native
from tilework._autograd import through_autograd
from tilework._typing import Array


def gather(
    data: Array, indices: Array, axis: int = 0, *, out: Array | None = None, check: bool = True
) -> Array:
    """`data[..., indices, ...]` along `axis`. Negative indices count from the end."""
    try:
        return _native.gather(data, indices, axis, out, check)
    except _native.NeedsAutograd:
        return through_autograd("gather", out, data, indices, axis)


def data_format_dim_map(
    x: Array,
    src_format: str = "NHWC",
    dst_format: str = "NCHW",
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """The position in `dst_format` of each axis `x` of `src_format`."""
    return _native.data_format_dim_map(x, src_format, dst_format, out, check)


def coordinates_1d_to_2d(
    x: Array, shape: Array, *, out: tuple[Array, Array, Array] | None = None, check: bool = True
) -> tuple[Array, Array, Array]:
    """`(x / W, x % W, W)` for `shape = (N, D, H, W)`. Division truncates toward zero."""
    return _native.coordinates_1d_to_2d(x, shape, out, check)
