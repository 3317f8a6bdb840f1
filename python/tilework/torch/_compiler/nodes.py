"""Questions about the nodes of a functional ATen graph. None of them adds a guard."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def example_of(argument: Any) -> Any:
    """What eager PyTorch gives for a node, without its values. Anything else is itself."""
    return argument.meta.get("val") if isinstance(argument, fx.Node) else argument


def shape_of(node: fx.Node) -> tuple[Any, ...]:
    return tuple(example_of(node).shape)


def are_equal(a: Any, b: Any) -> bool:
    """Of sizes or shapes, whatever the open sizes are."""
    return statically_known_true(sym_eq(a, b))


def is_empty(example: Tensor) -> bool:
    return any(are_equal(size, 0) for size in example.shape)


def name_of(node: fx.Node) -> str:
    """Such as `add.Tensor`, or `relu` for a default overload."""
    if not isinstance(node.target, OpOverload):
        return str(getattr(node.target, "__name__", node.target))
    return str(node.target).removeprefix("aten.").removesuffix(".default")


def arguments_of(node: fx.Node) -> list[Any]:
    """All that its schema lists, in order."""
    assert isinstance(node.target, OpOverload)
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


def source_of(node: fx.Node) -> fx.Node:
    source = node.args[0]
    assert isinstance(source, fx.Node)
    return source


def is_item(node: fx.Node) -> bool:
    return node.target is operator.getitem


def is_view(node: fx.Node) -> bool:
    target = source_of(node).target if is_item(node) else node.target
    return isinstance(target, OpOverload) and (
        target.is_view or target is torch.ops.aten._unsafe_view.default
    )


def is_pure(node: fx.Node) -> bool:
    """Whether it may be moved, repeated or left out."""
    if isinstance(node.target, OpOverload):
        return (
            node.target.namespace in ("aten", "tilework", "_tilework")
            and bool(node.target._schema.returns)
            and torch.Tag.nondeterministic_seeded not in node.target.tags
            and not node.is_impure()
        )
    is_number = isinstance(example_of(node), (int, float, *SYMBOLIC))
    return node.op in ("placeholder", "get_attr") or is_item(node) or is_number


def ancestors(roots: Iterable[fx.Node], ends: Callable[[fx.Node], bool]) -> set[fx.Node]:
    """The roots and what they are made from, as far as the nodes where the search ends."""
    found, pending = set(), list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += () if ends(node) else node.all_input_nodes
    return found


def order_of(example: Tensor) -> list[int]:
    """Its axes in memory, outermost first. Those of size 1 keep their places."""
    axes = range(example.dim())
    long = [axis for axis in axes if hint_of(example.shape[axis]) != 1]
    placed = iter(sorted(long, key=lambda axis: -hint_of(example.stride(axis))))
    return [next(placed) if axis in long else axis for axis in axes]


def is_dense(example: Tensor) -> bool:
    """Whether its memory has neither gaps nor repeats."""
    expected = 1
    for axis in reversed(order_of(example)):
        size = hint_of(example.shape[axis])
        if size != 1 and hint_of(example.stride(axis)) != expected:
            return False
        expected *= size
    return True


def hint_of(number: Any) -> Any:
    """Its value in the call that was captured."""
    return number if isinstance(number, int) else number.node.hint
