"""Convolutions of any rank, normalisations and attention. Results are contiguous."""

from collections.abc import Sequence

import numpy as np

from tilework._conv2d import Algorithm, Pads
from tilework._operators import call_into
from tilework._typing import Activation, Array


def conv(
    x: Array,
    filter: Array,
    bias: Array | None = None,
    strides: int | Sequence[int] = 1,
    pads: Pads = 0,
    dilations: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    activation: Activation = None,
    residual: Array | None = None,
    algorithm: Algorithm = "auto",
    out: Array | None = None,
) -> Array:
    """`conv2d` over 1 to 3 spatial axes.

    `pads` is an integer, one for each axis, a pair for each axis in turn, `"same"` or `"valid"`.
    """
    return call_into(
        "Conv",
        {"x": x, "filter": filter, "bias": bias, "residual": residual},
        out,
        **_padding("Conv", pads),
        strides=strides,
        dilations=dilations,
        groups=groups,
        activation=activation,
        algorithm=algorithm,
    )


def conv_transpose(
    x: Array,
    filter: Array,
    bias: Array | None = None,
    strides: int | Sequence[int] = 1,
    pads: Pads = 0,
    dilations: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    output_padding: int | Sequence[int] = 0,
    activation: Activation = None,
    algorithm: Algorithm = "auto",
    out: Array | None = None,
) -> Array:
    """The transpose of `conv`, with a filter of `[C_in, C_out / groups, ...]`.

    `pads` are cut from the result, and `output_padding` is added to the end of each axis.
    """
    return call_into(
        "ConvTranspose",
        {"x": x, "filter": filter, "bias": bias},
        out,
        **_padding("ConvTranspose", pads),
        strides=strides,
        dilations=dilations,
        groups=groups,
        output_padding=output_padding,
        activation=activation,
        algorithm=algorithm,
    )


def softmax(x: Array, axis: int = -1, *, out: Array | None = None) -> Array:
    """`exp(x) / sum(exp(x))` along an axis, without overflow."""
    return call_into("Softmax", {"x": x}, out, axis=axis)


def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-5,
    *,
    out: Array | None = None,
) -> Array:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last axis."""
    return call_into(
        "LayerNormalization", {"x": x, "scale": weight, "bias": bias}, out, epsilon=epsilon
    )


def rms_norm(
    x: Array, weight: Array | None = None, epsilon: float = 1e-6, *, out: Array | None = None
) -> Array:
    """`x / sqrt(mean(x * x) + epsilon) * weight` along the last axis."""
    return call_into("RMSNormalization", {"x": x, "scale": weight}, out, epsilon=epsilon)


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    lengths: Array | None = None,
    out: Array | None = None,
) -> Array:
    """`softmax(scale * q @ k.mT + mask) @ v` on `[..., heads, tokens, size]`.

    Args:
        k: Its heads, and v's, may each serve a group of q's.
        mask: Added to the scores or, if it is bool, true for the keys that a query sees. A query
            that sees none gives zeros.
        causal: Query i sees the keys up to i.
        scale: `1 / sqrt(size)` by default.
        lengths: For each sequence of the batch, how many of its keys count. The last of them is
            then its last query's.
    """
    if isinstance(mask, list | tuple | bool) and np.asarray(mask).dtype == bool:
        mask = np.asarray(mask)
    if isinstance(lengths, list | tuple):
        lengths = np.asarray(lengths)
    arrays = {"q": q, "k": k, "v": v, "mask": mask, "lengths": lengths}
    return call_into("Attention", arrays, out, causal=bool(causal), scale=scale)


def _padding(op: str, pads: Pads) -> dict[str, object]:
    if not isinstance(pads, str):
        return {"pads": pads}
    if pads not in ("same", "valid"):
        raise ValueError(f"{op}: pads is {pads!r}; expected integers, 'same' or 'valid'")
    return {"auto_pad": "same_upper" if pads == "same" else "none"}
