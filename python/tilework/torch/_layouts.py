"""Lets images be channels-last in a captured graph wherever nothing can tell.

A tensor whose strides may differ from eager PyTorch's is *loose*. Before any operator that could
show the difference, the tensor that first had that memory is given eager's strides. Every view and
every edit in place is then made from that one, so they alias each other as they do in eager.
"""

import re
from typing import Any

import torch
from torch import Tensor, fx
from torch._subclasses import FakeTensor
from torch.utils._pytree import tree_leaves

from tilework.torch import _fused_calls

# Their results, and whether those alias their inputs, do not depend on strides.
_BLIND = frozenset(
    """add sub mul div truediv neg pow sqrt rsqrt exp square abs clamp clip maximum minimum
    relu relu6 hardtanh leaky_relu prelu elu gelu silu mish sigmoid hardsigmoid hardswish tanh
    softplus softmax mean sum amax batch_norm layer_norm group_norm conv2d linear
    max_pool2d avg_pool2d adaptive_avg_pool2d adaptive_max_pool2d interpolate pad cat concat
    getitem permute transpose chunk split unsqueeze squeeze expand size dim""".split()  # noqa: SIM905
)
_OPERATORS = {"iadd": "add", "isub": "sub", "imul": "mul", "itruediv": "truediv"}
_FUSED = (_fused_calls.convolve, _fused_calls.multiply)


def example_of(node: fx.Node) -> Any:
    """What eager PyTorch gives, without its values."""
    return node.meta.get("example_value")


def storage_of(node: fx.Node) -> int | None:
    example = example_of(node)
    if not isinstance(example, Tensor):
        return None
    return int(node.meta.get("own_storage", example.untyped_storage()._cdata))


def give_own_storage(node: fx.Node) -> None:
    """For a tensor whose edit in place has been rewritten to make a new one."""
    node.meta["own_storage"] = id(node)


def _full_name(node: fx.Node) -> str:
    if node.op == "call_method":
        return str(node.target)
    module = getattr(node.target, "__module__", None) or ""
    # Anyone may register an operator under torch._ops, by any name.
    is_theirs = node.op == "call_function" and re.match(r"(_operator|torch)\b(?!\._ops)", module)
    return getattr(node.target, "__name__", "") if is_theirs else ""


def name_of(node: fx.Node) -> str:
    """The same for an operator as a function, as a method and in place; empty if not PyTorch's."""
    name = _full_name(node)
    return _OPERATORS.get(name, name.removesuffix("_"))


def is_understood(node: fx.Node) -> bool:
    """False for unusual tensors, and for an edit of a shape, which outdates earlier examples."""
    example = example_of(node)
    if isinstance(example, Tensor) and (
        type(example) is not FakeTensor or example.layout != torch.strided
    ):
        return False
    name = _full_name(node)
    if name == "enter_dual_level":  # tangents do not show in the examples
        return False
    packet = getattr(torch.ops.aten, name, None) if name.endswith("_") else None
    overloads = [getattr(packet, each) for each in getattr(packet, "overloads", list)()]
    return all(torch.Tag.inplace_view not in each.tags for each in overloads)


def _is_blind(node: fx.Node) -> bool:
    if node.target is getattr:
        return node.args[1] in ("shape", "dtype", "device")
    if name_of(node) in ("dropout", "dropout2d"):
        # Random numbers are dealt out in the order of memory.
        return (node.args[2] if len(node.args) > 2 else node.kwargs.get("training")) is False
    return node.target in _FUSED or (name_of(node) in _BLIND and "out" not in node.kwargs)


def _order_of(example: Tensor) -> tuple[int, ...]:
    """Its axes in memory, outermost first. Comparing symbolic sizes would add guards."""

    def key(axis: int) -> list[int]:
        numbers: Any = example.stride(axis), example.size(axis)
        return [-(n if isinstance(n, int) else n.node.hint or 2) for n in numbers]

    return tuple(sorted(range(example.dim()), key=key))


def restore_strides(graph: fx.Graph) -> None:
    owners: dict[int | None, fx.Node] = {}
    for node in graph.nodes:
        owners.setdefault(storage_of(node), node)
    seen = {
        storage_of(node)
        for node in graph.nodes
        if isinstance(example_of(node), Tensor) and not all(map(_is_blind, node.users))
    }
    loose: set[fx.Node] = set()
    for node in list(graph.nodes):
        if node.target not in _FUSED and loose.isdisjoint(node.all_input_nodes):
            continue
        storage = storage_of(node)
        if storage is None:
            # Several tensors are loose together; a size is not.
            if any(isinstance(each, Tensor) for each in tree_leaves(example_of(node))):
                loose.add(node)
        elif owners[storage] is not node:
            if owners[storage] in loose:
                loose.add(node)
        elif storage not in seen:
            loose.add(node)
        elif node.target is _fused_calls.convolve:
            node.update_kwarg("order", _order_of(example_of(node)))
        else:
            with graph.inserting_after(node):
                fixed = graph.call_function(_fused_calls.laid, (node, _order_of(example_of(node))))
            node.replace_all_uses_with(fixed, lambda user: user is not fixed)  # noqa: B023
