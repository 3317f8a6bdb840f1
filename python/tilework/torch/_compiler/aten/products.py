"""Convolutions, matrix products and attention."""

from collections.abc import Sequence
from typing import Any

from torch import fx

from tilework.torch._compiler.aten.elementwise import is_exact_in
from tilework.torch._compiler.builder import HALVES, Builder, converts, require
from tilework.torch._compiler.nodes import are_equal, arguments_of, name_of, shape_of, source_of

_RESHAPES = ("view", "_unsafe_view")


def both_sides(padding: Sequence[int], axes: int) -> list[int]:
    return [each for each in [*padding] * (axes // len(padding)) for _ in range(2)]


@converts("convolution", layer=True)
def _convolution(
    b: Builder,
    x: fx.Node,
    filter: fx.Node,
    bias: fx.Node | None,
    strides: list[int],
    padding: list[int],
    dilations: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Any:
    axes = b.result.dim() - 2
    return b.add(
        "ConvTranspose" if transposed else "Conv2D" if axes == 2 else "Conv",
        x=x,
        filter=filter,
        bias=bias,
        strides=strides,
        pads=both_sides(padding, axes),
        dilations=dilations,
        groups=groups,
        output_padding=output_padding if transposed else None,
    )


@converts("tilework.conv2d", layer=True)
def _conv2d(b: Builder, *arguments: Any) -> Any:
    *leading, low, high, residual, algorithm = arguments
    names = "x", "filter", "bias", "strides", "pads", "dilations", "groups"
    given = dict(zip(names, leading, strict=True))
    return b.add("Conv2D", **given, activation=(low, high), residual=residual, algorithm=algorithm)


@converts("tilework.matmul", layer=True)
def _matmul(b: Builder, x: fx.Node, y: fx.Node, *epilogue: Any) -> Any:
    bias, low, high, residual = epilogue
    return b.add("MatMul", a=x, b=y, bias=bias, activation=(low, high), residual=residual)


@converts("mm", "bmm", "mv", layer=True)
def _product(b: Builder, x: fx.Node, y: fx.Node) -> Any:
    return b.add("MatMul", a=x, b=y)


def _is_bias(term: fx.Node, y: fx.Node) -> bool:
    return are_equal(shape_of(term), shape_of(y)[-1:])


@converts("addmm", "baddbmm", layer=True)
def _product_and_term(
    b: Builder, term: fx.Node, x: fx.Node, y: fx.Node, beta: Any, alpha: Any
) -> Any:
    require(all(isinstance(each, int | float) for each in (alpha, beta)), "its factors are open")
    require(alpha != 0, "PyTorch skips some products that are scaled by 0, with their NaNs")
    if (alpha, beta) == (1, 1) and _is_bias(term, y):
        return b.add("MatMul", a=x, b=y, bias=term)
    dtype = b.result.dtype
    require(
        dtype not in HALVES or (alpha == 1 and abs(beta) <= 1 and is_exact_in(dtype, beta)),
        "its terms could overflow or lose digits as they are scaled",
    )

    def scaled(value: Any, factor: Any) -> Any:
        return value if factor == 1 else b.add("Mul", a=value, b=b.cast(factor, dtype))

    product = scaled(_product(b, x, y), alpha)
    return product if beta == 0 else b.add("Add", a=product, b=scaled(term, beta))


def unfolded_product(b: Builder, product: fx.Node) -> Any:
    """The view being translated as a MatMul of the operands' own ranks; None if it is not one.

    ATen folds a product's leading axes between views, which would hide it from the fusions.
    """
    name, shape, bias = name_of(product), tuple(b.result.shape), None
    if name not in ("mm", "addmm", "bmm") or len(product.users) > 1 or not b.has_made(product):
        return None
    operands = arguments_of(product)
    if name == "addmm":
        bias, *operands, beta, alpha = operands
        if (alpha, beta) != (1, 1) or not _is_bias(bias, operands[1]):
            return None
    kept = 2 if name == "bmm" else 1  # trailing axes
    for i in range(kept):
        folded = shape_of(operands[i])[-kept:]
        if name_of(operands[i]) not in _RESHAPES:
            return None
        operands[i] = source_of(operands[i])
        if not are_equal(shape_of(operands[i]), shape[:-kept] + folded):
            return None
    if not are_equal(shape[-kept:], shape_of(product)[-kept:]):
        return None
    return b.add("MatMul", a=operands[0], b=operands[1], bias=bias)


@converts("_scaled_dot_product_flash_attention_for_cpu", layer=True)
def _attention(
    b: Builder,
    q: fx.Node,
    k: fx.Node,
    v: fx.Node,
    dropout: float,
    causal: bool,
    mask: fx.Node | None,
    scale: float | None,
) -> Any:
    require(dropout == 0, "it has dropout")
    return b.add("Attention", q=q, k=k, v=v, mask=mask, causal=causal, scale=scale)
