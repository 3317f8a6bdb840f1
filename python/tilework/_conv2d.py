"""Conv2D, with the filter read on each call or packed once."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilework import _native
from tilework._autograd import through_autograd
from tilework._typing import Array

Pair: TypeAlias = int | Sequence[int]
Pads: TypeAlias = int | Sequence[int] | Literal["same", "valid"]
Activation: TypeAlias = Literal["relu"] | tuple[float | None, float | None] | None
Algorithm: TypeAlias = Literal["auto", "direct"]

_PICKLE_FORMAT = 1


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
        activation: `"relu"`, or `(min, max)` to clip; either bound may be None.
        residual: In the shape of the result. It may also be `out`.
        algorithm: `"direct"` never uses a transform such as Winograd.
    """
    try:
        return _native.conv2d(
            x, filter, bias, strides, pads, dilations, groups, activation, residual, algorithm, out
        )
    except _native.NeedsAutograd:
        options = strides, pads, dilations, groups, activation, algorithm
        return through_autograd("conv2d", out, x, filter, bias, residual, *options)


class Conv2d:
    """`conv2d` with its own copy of the filter, which it packs once for the fastest calls.

    It takes any input size, may be shared by threads, and pickles. The copy takes no gradient:
    `tilework.torch.Conv2d` is the one that trains.
    """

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

    def __call__(
        self, x: Array, *, residual: Array | None = None, out: Array | None = None
    ) -> Array:
        try:
            return self._packed.call(x, residual, out)
        except _native.NeedsAutograd:
            filter, bias, *options = self._packed.arguments().values()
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

    def __repr__(self) -> str:
        arguments = self._packed.arguments()
        filter, bias = arguments.pop("filter"), arguments.pop("bias")
        rest = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        return f"Conv2d(filter={filter.dtype}{list(filter.shape)}, bias={bias is not None}, {rest})"

    # Only built-in values are stored, so that a pickle depends on no version of NumPy either.
    def __getstate__(self) -> dict[str, Any]:
        arguments = self._packed.arguments()
        for name in ("filter", "bias"):
            if (array := arguments[name]) is not None:
                arguments[name] = (array.dtype.name, array.shape, array.tobytes())
        extra = {name: value for name, value in vars(self).items() if name != "_packed"}
        return {"format": _PICKLE_FORMAT, "arguments": arguments, "attributes": extra}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise ValueError(
                f"Conv2d: the pickle has format {state['format']}, from a later Tilework; "
                f"expected at most {_PICKLE_FORMAT}"
            )
        arguments = dict(state["arguments"])
        for name in ("filter", "bias"):
            if arguments[name] is not None:
                arguments[name] = _restore(*arguments[name])
        Conv2d.__init__(self, **arguments)
        vars(self).update(state["attributes"])


# Pickles name the class by its public path, which outlives this file's.
Conv2d.__module__ = "tilework"


def check_algorithm(owner: str, algorithm: object) -> None:
    if algorithm not in ("auto", "direct"):
        raise ValueError(f"{owner}: algorithm is {algorithm!r}; expected 'auto' or 'direct'")


def _restore(dtype: str, shape: tuple[int, ...], data: bytes) -> NDArray[Any]:
    return np.frombuffer(data, ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype).reshape(shape)
