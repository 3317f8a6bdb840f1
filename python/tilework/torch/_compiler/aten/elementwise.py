"""Operators on each element, with PyTorch's promotion of types."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from tilework.torch._compiler.builder import HALVES, Builder, converts, require
from tilework.torch._compiler.nodes import SYMBOLIC, example_of, shape_of


def is_exact_in(dtype: torch.dtype, operand: Any) -> bool:
    example = example_of(operand)
    if isinstance(example, Tensor):
        return example.dtype in (dtype, torch.bool)
    return (
        not isinstance(example, SYMBOLIC)
        and torch.tensor(example, dtype=dtype, device="cpu").item() == example
    )


def _working_type(b: Builder, *operands: Any) -> torch.dtype:
    """A number meets a 16-bit tensor in f32, where it neither overflows nor loses digits."""
    dtype: torch.dtype = b.result.dtype
    rounds = dtype in HALVES and not all(is_exact_in(dtype, each) for each in operands)
    return torch.float32 if rounds else dtype


def _unary(op: str, b: Builder, x: fx.Node, **attributes: Any) -> Any:
    return b.add(op, x=b.cast(x, b.result.dtype), **attributes)


def _arithmetic(op: str, b: Builder, x: Any, y: Any, alpha: Any = 1) -> Any:
    is_scaled = not isinstance(alpha, int | float) or alpha != 1
    dtype = _working_type(b, x, y)
    if is_scaled:
        dtype = torch.float32 if dtype in HALVES else dtype
        y = b.add("Mul", a=b.cast(y, dtype), b=b.cast(alpha, dtype))
    return b.add(op, a=b.cast(x, dtype), b=b.cast(y, dtype))


def _compare(op: str, b: Builder, x: fx.Node, y: Any) -> Any:
    other = example_of(y)
    if isinstance(other, SYMBOLIC):
        other = other.node.pytype()
    dtype = torch.result_type(example_of(x), other)
    return b.add(op, a=b.cast(x, dtype), b=b.cast(y, dtype))


def _logic(op: str, b: Builder, *operands: fx.Node) -> Any:
    require(b.result.dtype == torch.bool, "it works on the bits of integers")
    names = "ab" if len(operands) == 2 else "x"
    return b.add(op, **{n: b.cast(x, torch.bool) for n, x in zip(names, operands, strict=True)})


_OPERATORS: dict[Callable[..., Any], dict[str, str]] = {
    _unary: {
        "neg": "Neg",
        "abs": "Abs",
        "floor": "Floor",
        "ceil": "Ceil",
        "round": "Round",
        "reciprocal": "Reciprocal",
        "sqrt": "Sqrt",
        "exp": "Exp",
        "expm1": "Expm1",
        "log": "Log",
        "log1p": "Log1p",
        "erf": "Erf",
        "sin": "Sin",
        "cos": "Cos",
        "tanh": "Tanh",
        "sigmoid": "Sigmoid",
        "silu": "Silu",
        "mish": "Mish",
        "hardswish": "HardSwish",
    },
    _arithmetic: {
        "add.Tensor add.Scalar": "Add",
        "sub.Tensor sub.Scalar": "Sub",
        "mul.Tensor mul.Scalar": "Mul",
        "minimum": "Min",
        "maximum": "Max",
        "_prelu_kernel": "PRelu",
    },
    _compare: {
        "eq.Tensor eq.Scalar": "Equal",
        "lt.Tensor lt.Scalar": "Less",
        "le.Tensor le.Scalar": "LessOrEqual",
        "gt.Tensor gt.Scalar": "Greater",
        "ge.Tensor ge.Scalar": "GreaterOrEqual",
    },
    _logic: {
        "logical_not bitwise_not": "Not",
        "logical_and bitwise_and.Tensor": "And",
        "logical_or bitwise_or.Tensor": "Or",
        "logical_xor bitwise_xor.Tensor": "Xor",
    },
}
for _convert, _table in _OPERATORS.items():
    for _names, _op in _table.items():
        converts(*_names.split())(functools.partial(_convert, _op))


@converts("div.Tensor", "div.Scalar")
def _divide(b: Builder, x: Any, y: Any) -> Any:
    # With open sizes, PyTorch 2.6 takes a quotient of integers for an integer.
    require(b.result.is_floating_point(), "its type was traced wrongly")
    return _arithmetic("Div", b, x, y)


@converts("ne.Tensor", "ne.Scalar")
def _differs(b: Builder, x: fx.Node, y: Any) -> Any:
    return b.add("Not", x=_compare("Equal", b, x, y))


@converts("isnan")
def _is_nan(b: Builder, x: fx.Node) -> Any:
    return b.add("IsNaN", x=x)


@converts("rsub.Tensor", "rsub.Scalar")
def _subtract_from(b: Builder, x: fx.Node, y: Any, alpha: Any) -> Any:
    return _arithmetic("Sub", b, y, x, alpha)


def _add_combined(op: str, b: Builder, x: fx.Node, y: fx.Node, z: fx.Node, factor: Any) -> Any:
    dtype = torch.float32 if b.result.dtype in HALVES else b.result.dtype
    first = b.cast(y, dtype)
    if factor != 1:
        first = b.add("Mul", a=first, b=b.cast(factor, dtype))
    return b.add("Add", a=b.cast(x, dtype), b=b.add(op, a=first, b=b.cast(z, dtype)))


converts("addcmul")(functools.partial(_add_combined, "Mul"))
converts("addcdiv")(functools.partial(_add_combined, "Div"))


@converts("rsqrt")
def _reciprocal_root(b: Builder, x: fx.Node) -> Any:
    return b.add("Reciprocal", x=b.add("Sqrt", x=b.cast(x, torch.float32)))


@converts("pow.Tensor_Scalar")
def _power(b: Builder, x: fx.Node, exponent: Any) -> Any:
    require(b.result.is_floating_point(), "it is a power of integers")
    require(
        not isinstance(exponent, int | float) or abs(exponent) <= 2**24,
        "f32 would round its exponent",
    )
    if exponent == 0.5:
        return _unary("Sqrt", b, x)
    return _reciprocal_root(b, x) if exponent == -0.5 else _arithmetic("Pow", b, x, exponent)


@converts("clamp", "hardtanh")
def _clamp(b: Builder, x: fx.Node, low: Any, high: Any) -> Any:
    low, high = (None if each is None else b.cast(each, b.result.dtype) for each in (low, high))
    return b.add("Clip", src=b.cast(x, b.result.dtype), min=low, max=high)


converts("relu")(lambda b, x: _clamp(b, x, 0, None))
converts("clamp_min")(lambda b, x, low: _clamp(b, x, low, None))
converts("clamp_max")(lambda b, x, high: _clamp(b, x, None, high))
converts("leaky_relu")(lambda b, x, slope: _unary("LeakyRelu", b, x, alpha=slope))
converts("hardsigmoid")(lambda b, x: _unary("HardSigmoid", b, x, alpha=1 / 6))


@converts("gelu")
def _gelu(b: Builder, x: fx.Node, form: str) -> Any:
    require(form in ("none", "tanh"), f"it has the approximation {form!r}")
    return _unary("GeluTanh" if form == "tanh" else "Gelu", b, x)


@converts("elu")
def _elu(b: Builder, x: fx.Node, alpha: Any, scale: Any, input_scale: Any) -> Any:
    require(input_scale == 1, "it scales its input")
    if scale == 1:
        return _unary("Elu", b, x, alpha=alpha)
    return _unary("Selu", b, x, alpha=alpha, gamma=scale)


@converts("softplus")
def _softplus(b: Builder, x: fx.Node, beta: Any, threshold: Any) -> Any:
    require((beta, threshold) == (1, 20), "it has its own beta or threshold")
    return _unary("Softplus", b, x)


@converts("glu")
def _gated(b: Builder, x: fx.Node, axis: int) -> Any:
    half, wide = b.result.shape[axis], b.cast(x, torch.float32)
    gate = b.add("Sigmoid", x=b.slice(wide, axis, half, shape_of(x)[axis]))
    return b.add("Mul", a=b.slice(wide, axis, 0, half), b=gate)


@converts("where.self")
def _where(b: Builder, condition: fx.Node, x: Any, y: Any) -> Any:
    dtype = b.result.dtype
    return b.add("Where", condition=condition, x=b.cast(x, dtype), y=b.cast(y, dtype))


@converts("masked_fill.Scalar", "masked_fill.Tensor")
def _masked_fill(b: Builder, x: fx.Node, mask: fx.Node, value: Any) -> Any:
    return _where(b, mask, value, x)


# The builder checks devices and casts every result, and layouts are the session's own affair.
converts("clone")(lambda b, x, memory_format: b.value(x))


@converts("_to_copy")
def _convert_type(
    b: Builder, x: fx.Node, dtype: Any, layout: Any, device: Any, pins: Any, waits: Any, order: Any
) -> Any:
    require(not pins, "it pins its memory")
    return b.value(x)


@converts("copy", "fill.Tensor")
def _copy_into(b: Builder, target: fx.Node, source: fx.Node, non_blocking: bool = False) -> Any:
    return b.add("Expand", x=source, shape=b.integers(b.result.shape))
