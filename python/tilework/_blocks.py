"""Weights of 4 or 8 bits in blocks, behind `Linear(bits=...)`."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilework import _native
from tilework._arguments import dtype_named
from tilework._graph import Graph
from tilework._session import Session
from tilework._typing import Activation, Array

_VALUES_AT_ONCE = 1 << 20


def quantise(weight: NDArray[Any], bits: int, block_size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The codes, as bytes, and the bf16 scales. A block's largest magnitude gets the code 0."""
    (columns, depth), centre = weight.shape, 1 << (bits - 1)
    blocks = -(-depth // block_size)
    codes = np.empty((columns, -(-depth * bits // 8)), np.uint8)
    scales = np.empty((columns, blocks), dtype_named("bfloat16"))
    width = min(block_size, depth + depth % 2)
    step = max(_VALUES_AT_ONCE // max(depth, 1), 1)
    for first in range(0, columns if depth else 0, step):
        rows = weight[first : first + step].astype(np.float32)
        if not np.isfinite(rows).all():
            raise ValueError("Linear: weight has an infinity or a NaN; expected finite values")
        values = np.pad(rows, ((0, 0), (0, blocks * width - depth))).reshape(-1, blocks, width)
        extreme = np.take_along_axis(values, np.abs(values).argmax(-1, keepdims=True), -1)
        # Rounded away from zero, so that the extreme stays in range.
        scale = (((extreme / -centre).view(np.uint32) + 0xFFFF) & 0xFFFF0000).view(np.float32)
        whole = np.rint(values / np.where(scale == 0, np.float32(1), scale)) + centre
        each = np.clip(whole, 0, 2 * centre - 1).astype(np.uint8).reshape(len(rows), -1)
        packed = each if bits == 8 else each[:, ::2] | each[:, 1::2] << 4
        codes[first : first + step] = packed[:, : codes.shape[1]]
        scales[first : first + step] = scale[..., 0]
    return codes, scales


class BlockLinear:
    """Has the interface of the native `PackedLinear`."""

    def __init__(self, **arguments: Any) -> None:
        """Takes what `arguments` gives."""
        self._arguments = arguments
        self._sessions = {False: self._open(has_residual=False)}

    @classmethod
    def of(
        cls,
        weight: Array,
        bias: Array | None,
        activation: Activation,
        bits: int,
        block_size: int,
        int8_activations: bool,
    ) -> "BlockLinear":
        bits, block_size = operator.index(bits), operator.index(block_size)
        if bits not in (4, 8):
            raise ValueError(f"Linear: bits is {bits}; expected None, 4 or 8")
        if block_size <= 0 or block_size % 16:
            raise ValueError(
                f"Linear: block_size is {block_size}; expected a positive multiple of 16"
            )
        # This checks and converts them as for any other layer, and packs nothing.
        plain = _native.PackedLinear(weight, bias, activation).arguments()
        codes, scales = quantise(plain["weight"], bits, block_size)
        return cls(
            codes=codes,
            scales=scales,
            bias=plain["bias"],
            activation=plain["activation"],
            dtype=plain["weight"].dtype.name,
            depth=plain["weight"].shape[1],
            bits=bits,
            block_size=block_size,
            int8_activations=bool(int8_activations),
        )

    def arguments(self) -> dict[str, Any]:
        return dict(self._arguments)

    def weight(self) -> NDArray[Any]:
        """The values that the codes stand for."""
        given = self._arguments
        codes, depth = given["codes"], given["depth"]
        if given["bits"] == 4:
            codes = np.stack([codes & 15, codes >> 4], -1).reshape(len(codes), 2 * codes.shape[1])
        scales = given["scales"].astype(np.float32)[:, np.arange(depth) // given["block_size"]]
        values = (codes[:, :depth].astype(np.float32) - (1 << (given["bits"] - 1))) * scales
        weight: NDArray[Any] = values.astype(dtype_named(given["dtype"]))
        weight.flags.writeable = False
        return weight

    def call(self, x: Array, residual: Array | None, out: Array | None, /) -> Array:
        has_residual = residual is not None
        if has_residual not in self._sessions:
            self._sessions[has_residual] = self._open(has_residual)
        inputs = {"x": x, "residual": residual} if has_residual else {"x": x}
        return self._sessions[has_residual].run(inputs, out={"out": out})["out"]

    def _open(self, has_residual: bool) -> Session:
        given, graph = self._arguments, Graph()
        dtype, activation = dtype_named(given["dtype"]), given["activation"]
        has_slope = isinstance(activation, tuple) and isinstance(activation[0], str)
        y = graph.add(
            "MatMulNBits",
            name="Linear",
            a=graph.input("x", dtype),
            b=graph.constant(given["codes"], copy=False),
            scales=graph.constant(given["scales"], copy=False),
            bias=given["bias"],
            residual=graph.input("residual", dtype) if has_residual else None,
            activation=activation[0] if has_slope else activation,
            slope=activation[1] if has_slope else None,
            **{name: given[name] for name in ("depth", "bits", "block_size", "int8_activations")},
        )
        graph.output("out", y)
        return Session(graph)
