"""Open sizes, as formulas of a graph's integer inputs. So none has to wait for a tensor."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch import Tensor, fx

from tilework.torch._compiler.nodes import SYMBOLIC, example_of, is_pure, name_of, source_of

MOST_SHAPES = 16  # whose sizes are remembered, as a session keeps that many programs

# They read no value of their first argument.
_SHAPED_LIKE = frozenset(
    """new_zeros new_ones new_full new_empty new_empty_strided zeros_like ones_like full_like
    empty_like rand_like randn_like fill.Scalar fill.Tensor copy""".split()  # noqa: SIM905
)


class Sizes:
    def __init__(self, graph: fx.Graph) -> None:
        self._inputs = {
            example.node.expr: node
            for node in graph.find_nodes(op="placeholder")
            if isinstance(example := example_of(node), torch.SymInt) and example.node.expr.is_Symbol
        }
        self.nodes = list(self._inputs.values())

    def knows(self, *numbers: Any) -> bool:
        """False for what depends on computed data."""
        return all(
            each.node.expr.free_symbols <= self._inputs.keys()
            for each in numbers
            if isinstance(each, SYMBOLIC)
        )

    def evaluate(self, numbers: Sequence[Any], values: Sequence[int]) -> list[Any]:
        """`values` are those of `nodes`."""
        known = dict(zip(self._inputs, map(sympy.Integer, values), strict=True))
        return [
            each.node.pytype(each.node.expr.xreplace(known)) if isinstance(each, SYMBOLIC) else each
            for each in numbers
        ]

    def cut_false_dependencies(self, graph: fx.Graph) -> None:
        """A node that reads only a tensor's shape would otherwise end the session that makes it."""
        for node in list(graph.nodes):
            name, example = name_of(node), example_of(node)
            if name.startswith(("sym_size", "sym_numel", "sym_stride")) and self.knows(example):
                node.target, node.args = self._formula(example), tuple(self.nodes)
            elif name in _SHAPED_LIKE:
                self._read_empty_instead(graph, node)
            elif name == "_assert_tensor_metadata":
                graph.erase_node(node)
        for node in reversed(graph.nodes):
            if node.op == "call_function" and not node.users and is_pure(node):
                graph.erase_node(node)

    def _read_empty_instead(self, graph: fx.Graph, node: fx.Node) -> None:
        """Replaces the node's first argument by an uninitialised tensor of the same layout."""
        like: Tensor = example_of(source_of(node))
        if like.layout != torch.strided or not self.knows(*like.shape, *like.stride()):
            return
        with graph.inserting_before(node):
            layout = tuple(
                [self._node(graph, n) for n in each] for each in (like.shape, like.stride())
            )
            empty = graph.call_function(
                torch.ops.aten.empty_strided.default,
                layout,
                {"dtype": like.dtype, "device": like.device},
            )
        empty.meta["val"] = like
        node.update_arg(0, empty)

    def _node(self, graph: fx.Graph, number: Any) -> Any:
        if isinstance(number, int):
            return number
        node = graph.call_function(self._formula(number), tuple(self.nodes))
        node.meta["val"] = number
        return node

    def _formula(self, number: Any) -> Callable[..., Any]:
        @functools.lru_cache(MOST_SHAPES)
        def size(*values: int) -> Any:
            return self.evaluate([number], values)[0]

        return size
