"""Conv2D, with the filter read on each call or packed once."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from tilework import _native
from tilework._autograd import through_autograd
from tilework._layer import Layer, Packed
from tilework._typing import Activation, Array

Pair: TypeAlias = int | Sequence[int]
Pads: TypeAlias = int | Sequence[int] | Literal["same", "valid"]
Algorithm: TypeAlias = Literal["auto", "direct"]


def conv2d(
    x: Array,
    filter: Array,
    bias: Array | None = None,
    strides: Pair = 1,
    pads: Pads = 0,
    dilations: Pair = 1,
    groups: int = 1,
    *,
    activation: Activation = None,
    residual: Array | None = None,
    algorithm: Algorithm = "auto",
    out: Array | None = None,
) -> Array:
    """`activation(conv(x, filter) + bias + residual)` in float32, float16 or bfloat16.

    Args:
        x: `[N, C_in, H, W]`, with any strides. Channels-last input gives channels-last output.
        filter: `[C_out, C_in / groups, K_h, K_w]`.
        bias: `[C_out]`.
        strides: An integer or `(h, w)`; likewise `dilations`.
        pads: An integer, `(h, w)`, `(top, bottom, left, right)`, `"same"` or `"valid"`.
        activation: `"relu"`, `"silu"`, `"gelu"`, `"gelu_tanh"`, `"hardswish"`, `"sigmoid"`,
            `"tanh"`, `("leaky_relu", slope)`, or `(min, max)` to clip; either bound may be None.
        residual: In the shape of the result. It may also be `out`.
        algorithm: `"direct"` never uses a transform such as Winograd.
    """
    try:
        return _native.conv2d(
            x, filter, bias, strides, pads, dilations, groups, activation, residual, algorithm, out
        )
    except _native.NeedsAutograd:
        options = strides, pads, dilations, groups, algorithm, activation
        return through_autograd("conv2d", out, x, filter, bias, residual, *options)


class Conv2d(Layer):
    """`conv2d` with its own copy of the filter, which it packs once for the fastest calls.

    It takes any input size, may be shared by threads, and pickles. The copy takes no gradient:
    `tilework.torch.Conv2d` is the one that trains.
    """

    _NEWEST_FORMAT = 1

    def __init__(
        self,
        filter: Array,
        bias: Array | None = None,
        strides: Pair = 1,
        pads: Pads = 0,
        dilations: Pair = 1,
        groups: int = 1,
        *,
        activation: Activation = None,
        algorithm: Algorithm = "auto",
    ) -> None:
        self._packed = _native.PackedConv2D(
            filter, bias, strides, pads, dilations, groups, activation, algorithm
        )

    def _restore(self, format: int, arguments: dict[str, Any]) -> Packed:
        return _native.PackedConv2D(*arguments.values())

    def __call__(
        self, x: Array, *, residual: Array | None = None, out: Array | None = None
    ) -> Array:
        try:
            return self._packed.call(x, residual, out)
        except _native.NeedsAutograd:
            filter, bias, *window, activation, algorithm = self._packed.arguments().values()
            options = *window, algorithm, activation
            return through_autograd("conv2d", out, x, filter, bias, residual, *options)

    @property
    def filter(self) -> NDArray[Any]:
        """The filter, read-only."""
        filter: NDArray[Any] = self._packed.arguments()["filter"]
        return filter

    @property
    def bias(self) -> NDArray[Any] | None:
        """The bias, read-only."""
        bias: NDArray[Any] | None = self._packed.arguments()["bias"]
        return bias


# Pickles name the class by its public path, which outlives this file's.
Conv2d.__module__ = "tilework"


def check_algorithm(owner: str, algorithm: object) -> None:
    if algorithm not in ("auto", "direct"):
        raise ValueError(f"{owner}: algorithm is {algorithm!r}; expected 'auto' or 'direct'")
