"""Matrix products, with the right side read on each call or packed once."""

from typing import Any

from numpy.typing import NDArray

from tilework import _native
from tilework._autograd import through_autograd
from tilework._layer import Layer
from tilework._typing import Activation, Array


def matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    *,
    activation: Activation = None,
    residual: Array | None = None,
    out: Array | None = None,
) -> Array:
    """`activation(a @ b + bias + residual)` in float32, float16 or bfloat16.

    Args:
        a: `[..., M, K]` or `[K]`, with any strides. The leading axes broadcast with b's.
        b: `[..., K, N]` or `[K]`.
        bias: `[N]`.
        activation: As for `conv2d`.
        residual: In the shape of the result. It may also be `out`.
    """
    try:
        return _native.matmul(a, b, bias, activation, residual, out)
    except _native.NeedsAutograd:
        return through_autograd("matmul", out, a, b, bias, residual, activation)


class Linear(Layer):
    """`matmul(x, weight.T, bias)` with its own copy of `weight`, `[out, in]`, which it packs once.

    On the CPU a row's result has the same bits whichever other rows come with it. It may be shared
    by threads, and pickles. The copy takes no gradient.
    """

    _NATIVE, _WEIGHT, _PICKLE_FORMAT = "PackedLinear", "weight", 1

    def __init__(
        self, weight: Array, bias: Array | None = None, *, activation: Activation = None
    ) -> None:
        self._packed = _native.PackedLinear(weight, bias, activation)

    def __call__(
        self, x: Array, *, residual: Array | None = None, out: Array | None = None
    ) -> Array:
        try:
            return self._packed.call(x, residual, out)
        except _native.NeedsAutograd:
            weight, bias, activation = self._packed.arguments().values()
            return through_autograd("matmul", out, x, weight.T, bias, residual, activation)

    @property
    def weight(self) -> NDArray[Any]:
        """The weight, read-only."""
        weight: NDArray[Any] = self._packed.arguments()["weight"]
        return weight

    @property
    def bias(self) -> NDArray[Any] | None:
        """The bias, read-only."""
        bias: NDArray[Any] | None = self._packed.arguments()["bias"]
        return bias


# Pickles name the class by its public path, which outlives this file's.
Linear.__module__ = "tilework"
