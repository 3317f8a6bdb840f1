"""Matrix products, with the right side read on each call or packed once."""

from typing import Any

from numpy.typing import NDArray

from tilework import _native
from tilework._autograd import through_autograd
from tilework._blocks import BlockLinear
from tilework._layer import Layer, Packed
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

    Args:
        bits: 4 or 8 rounds the weight to so many, with a scale for each `block_size` values of a
            row, and keeps only that. Such a layer runs on the CPU.
        int8_activations: Rounds x to 8 bits too, with a scale for every 32 values, which is faster.
    """

    _NEWEST_FORMAT = 2  # that of a weight in blocks

    def __init__(
        self,
        weight: Array,
        bias: Array | None = None,
        *,
        activation: Activation = None,
        bits: int | None = None,
        block_size: int = 32,
        int8_activations: bool = False,
    ) -> None:
        if bits is not None:
            self._packed = BlockLinear.of(
                weight, bias, activation, bits, block_size, int8_activations
            )
        elif int8_activations:
            raise ValueError("Linear: int8_activations is set without bits; expected 4 or 8")
        else:
            self._packed = _native.PackedLinear(weight, bias, activation)

    def _format(self) -> int:
        return 2 if isinstance(self._packed, BlockLinear) else 1

    def _restore(self, format: int, arguments: dict[str, Any]) -> Packed:
        return (
            BlockLinear(**arguments) if format == 2 else _native.PackedLinear(*arguments.values())
        )

    def __call__(
        self, x: Array, *, residual: Array | None = None, out: Array | None = None
    ) -> Array:
        try:
            return self._packed.call(x, residual, out)
        except _native.NeedsAutograd:
            activation = self._packed.arguments()["activation"]
            return through_autograd(
                "matmul", out, x, self.weight.T, self.bias, residual, activation
            )

    @property
    def weight(self) -> NDArray[Any]:
        """The weight, read-only. With `bits`, the values that it was rounded to."""
        if isinstance(self._packed, BlockLinear):
            return self._packed.weight()
        weight: NDArray[Any] = self._packed.arguments()["weight"]
        return weight

    @property
    def bias(self) -> NDArray[Any] | None:
        """The bias, read-only."""
        bias: NDArray[Any] | None = self._packed.arguments()["bias"]
        return bias


# Pickles name the class by its public path, which outlives this file's.
Linear.__module__ = "tilework"
