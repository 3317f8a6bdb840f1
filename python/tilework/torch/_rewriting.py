"""Dynamo's back end: replaces convolutions, with the nodes after them, and linear layers."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from tilework.torch import _fused_calls, _layouts
from tilework.torch._layouts import example_of, name_of, storage_of
from tilework.torch._packing import runs_on_tilework


def rewrite(module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    graph = module.graph
    if all(map(_layouts.is_understood, graph.nodes)):
        for node in graph.find_nodes(op="call_function", target=getattr):
            if not node.users:
                graph.erase_node(node)
        for node, given in zip(graph.find_nodes(op="placeholder"), inputs, strict=True):
            node.meta["counts_edits"] = isinstance(given, Tensor) and not given.is_inference()
            node.meta["is_parameter"] = isinstance(given, nn.Parameter)
        for node in graph.find_nodes(op="call_function", target=torch.ops.tilework.conv2d):
            if _is_plain_conv(node) and _is_packable(node, *node.args[:3]):
                _fuse(node)
        for node in graph.find_nodes(op="call_function", target=F.linear):
            if _is_plain_linear(node) and _is_packable(node, *node.args):
                node.target = _fused_calls.multiply
        _layouts.restore_strides(graph)
        module.recompile()
    forward: Callable[..., Any] = module.forward
    return forward


def _are(quality: str, *nodes: Any) -> bool:
    return all(each is None or each.meta.get(quality) for each in nodes)


def _is_packable(node: fx.Node, x: Any, weight: Any, bias: Any = None) -> bool:
    """Whether the call has the model's parameters, and neither autograd nor autocast sees it."""
    y = example_of(node)
    return (
        _are("counts_edits", weight, bias)
        and _are("is_parameter", weight, bias)
        and runs_on_tilework(y)
        and not y.requires_grad
        and all(each is None or example_of(each).dtype == y.dtype for each in (x, weight, bias))
    )


def _is_plain_conv(node: fx.Node) -> bool:
    """Whether it is called as `Conv2d` calls it."""
    arguments: Any = node.args
    return (
        len(arguments) == 11
        and [len(each) for each in arguments[3:6] if isinstance(each, Sequence)] == [2, 4, 2]
        and arguments[7:10] == (None,) * 3
    )


def _is_plain_linear(node: fx.Node) -> bool:
    shapes = [example_of(each).shape for each in node.args[1:] if isinstance(each, fx.Node)]
    return not node.kwargs and len(shapes[0]) == 2 and shapes[1:] in ([], [shapes[0][:1]])


def _fuse(conv: fx.Node) -> None:
    chain = [conv]

    # Only the very next node joins, so that no edit in place can come between.
    def absorb(read: Callable[[fx.Node, fx.Node], Any]) -> Any:
        last = chain[-1]
        found = read(last.next, last) if list(last.users) == [last.next] else None
        if found is not None:
            chain.append(last.next)
        return found

    norm, residual, bounds = absorb(_norm), absorb(_residual), absorb(_bounds)
    arguments: Any = conv.args
    x, weight, bias, strides, pads, dilations, groups, *_, algorithm = arguments
    window = tuple(strides), tuple(pads), tuple(dilations), groups
    with conv.graph.inserting_before(conv):
        fused = conv.graph.call_function(
            _fused_calls.convolve, (x, weight, bias, window, algorithm, norm, residual, bounds)
        )
    fused.meta["example_value"] = example_of(chain[-1])
    chain[-1].replace_all_uses_with(fused)
    for link in reversed(chain):
        conv.graph.erase_node(link)


def _named_arguments(node: fx.Node, function: Callable[..., Any]) -> dict[str, Any]:
    bound = inspect.signature(function).bind(*node.args, **node.kwargs)
    bound.apply_defaults()
    return bound.arguments


def _norm(node: fx.Node, y: fx.Node) -> tuple[Any, ...] | None:
    if node.target is not F.batch_norm:
        return None
    given = _named_arguments(node, F.batch_norm)
    tensors = [given[name] for name in ("running_mean", "running_var", "weight", "bias")]
    is_fixed = given["training"] is False and not example_of(node).requires_grad
    return (*tensors, given["eps"]) if is_fixed and _are("counts_edits", *tensors) else None


def _residual(node: fx.Node, y: fx.Node) -> fx.Node | None:
    others = [term for term in node.args if term is not y]
    if name_of(node) != "add" or node.kwargs or len(node.args) != 2 or len(others) != 1:
        return None
    other = others[0]
    if not isinstance(other, fx.Node) or not isinstance(term := example_of(other), Tensor):
        return None
    result = example_of(y)
    if (term.dtype, term.device) != (result.dtype, result.device) or term.requires_grad:
        return None
    if not statically_known_true(sym_eq(term.shape, result.shape)):
        return None
    # `other += y` may become a new tensor only if nothing else can see `other`.
    if storage_of(node) == storage_of(other):
        if other.target is not _fused_calls.convolve or len(other.users) > 1:
            return None
        _layouts.give_own_storage(other)
    return other


def _bounds(node: fx.Node, y: fx.Node) -> tuple[Any, Any] | None:
    if node.target is F.hardtanh:  # ReLU6 too
        given = _named_arguments(node, F.hardtanh)
        return given["min_val"], given["max_val"]
    return {"relu": (0, None), "relu6": (0, 6)}.get(name_of(node))
