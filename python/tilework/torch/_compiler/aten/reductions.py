"""Reductions, Softmax and the norms."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from tilework.torch._compiler.builder import Builder, converts, require
from tilework.torch._compiler.nodes import are_equal, example_of, shape_of


def _reduce(
    op: str, b: Builder, x: Any, axes: Sequence[int] | None, keep: bool, dtype: Any = None
) -> Any:
    """A `dtype` is the result's, to which the terms are cast first."""
    source = b.cast(x, b.result.dtype) if isinstance(x, fx.Node) else x
    return b.add(op, src=source, axes=axes or None, keepdims=keep, empty_means_all=1)


for _name, _op in {
    "sum.dim_IntList": "ReduceSum",
    "mean.dim": "ReduceMean",
    "amax": "ReduceMax",
    "amin": "ReduceMin",
}.items():
    converts(_name)(functools.partial(_reduce, _op))

converts("sum")(lambda b, x, dtype: _reduce("ReduceSum", b, x, None, False))
converts("mean")(lambda b, x, dtype: _reduce("ReduceMean", b, x, None, False))
converts("max.dim")(lambda b, x, axis, keep: _reduce("ReduceMax", b, x, [axis], keep))
converts("min.dim")(lambda b, x, axis, keep: _reduce("ReduceMin", b, x, [axis], keep))


@converts("linalg_vector_norm")
def _norm(b: Builder, x: fx.Node, order: Any, *rest: Any) -> Any:
    require(order in (1, 2), f"it is a norm of order {order}")
    return _reduce(f"ReduceL{int(order)}", b, x, *rest)


@converts("var.correction", "var_mean.correction")
def _moments(b: Builder, x: fx.Node, axes: list[int] | None, correction: Any, keep: bool) -> Any:
    wide, shape = b.cast(x, torch.float32), shape_of(x)
    # The second mean is the error of the first, which can be large beside a small spread.
    mean = _reduce("ReduceMean", b, wide, axes, True)
    near = b.add("Sub", a=wide, b=mean)
    centred = b.add("Sub", a=near, b=_reduce("ReduceMean", b, near, axes, True))
    variance = _reduce("ReduceMean", b, b.add("Mul", a=centred, b=centred), axes, keep)
    if correction != 0:
        factor = b.computed(
            lambda n, lost: n / torch.tensor(max(n - lost, 0), dtype=torch.float32, device="cpu"),
            math.prod(shape[axis] for axis in axes or range(len(shape))),
            1 if correction is None else correction,
        )
        variance = b.add("Mul", a=variance, b=factor)
    return [variance, b.reshape(mean, b.result.shape)]


@converts("_softmax", layer=True)
def _softmax(b: Builder, x: fx.Node, axis: int, _: Any) -> Any:
    return b.add("Softmax", x=b.cast(x, b.result.dtype), axis=axis)


@converts("_log_softmax", layer=True)
def _log_softmax(b: Builder, x: fx.Node, axis: int, _: Any) -> Any:
    return b.add("LogSoftmax", x=b.cast(x, b.result.dtype), axis=axis)


@converts("_safe_softmax", layer=True)
def _safe_softmax(b: Builder, x: fx.Node, axis: int, _: Any) -> Any:
    """A row that is hidden whole gives zeros."""
    lowest, zero = (b.cast(each, b.result.dtype) for each in (-math.inf, 0))
    hidden = b.add("Equal", a=_reduce("ReduceMax", b, x, [axis], True), b=lowest)
    return b.add("Where", condition=hidden, x=zero, y=_softmax(b, x, axis, None))


def _affine(b: Builder, scale: fx.Node | None, bias: fx.Node | None) -> dict[str, Any]:
    def filled(value: float) -> Any:
        channels = b.result.shape[1]
        make = functools.partial(torch.full, fill_value=value, dtype=torch.float32, device="cpu")
        return b.computed(lambda size: make([size]), channels, length=channels)

    return {"scale": scale or filled(1), "bias": bias or filled(0)}


@converts("_native_batch_norm_legit_no_training", layer=True)
def _batch_norm(b: Builder, x: fx.Node, scale: Any, bias: Any, *rest: Any) -> Any:
    mean, variance, _, epsilon = rest
    terms = _affine(b, scale, bias)
    return b.add("BatchNormalization", x=x, **terms, mean=mean, variance=variance, epsilon=epsilon)


@converts("_native_batch_norm_legit.no_stats", layer=True)
def _instance_norm(b: Builder, x: fx.Node, scale: Any, bias: Any, *rest: Any) -> Any:
    """ATen views all the planes as one sample's."""
    training, _, epsilon = rest
    require(training and are_equal(b.result.shape[0], 1), "it takes statistics over the batch")
    return b.add("InstanceNormalization", x=x, **_affine(b, scale, bias), epsilon=epsilon)


@converts("native_group_norm", layer=True)
def _group_norm(b: Builder, x: fx.Node, scale: Any, bias: Any, *rest: Any) -> Any:
    batch, channels, _, groups, epsilon = rest
    sizes = example_of(batch), example_of(channels)
    require(are_equal(shape_of(x)[:2], sizes), "it takes its input for another shape")
    terms = _affine(b, scale, bias)
    return b.add("GroupNormalization", x=x, **terms, groups=groups, epsilon=epsilon)


@converts("native_layer_norm", layer=True)
def _layer_norm(
    b: Builder, x: fx.Node, shape: Sequence[Any], scale: Any, bias: Any, epsilon: float
) -> Any:
    return b.add(
        "LayerNormalization", x=x, scale=scale, bias=bias, axis=-len(shape), epsilon=epsilon
    )
