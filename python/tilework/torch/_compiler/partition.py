"""Decides which nodes run in which session, with as few sessions as their order allows.

Two kinds of node belong to neither side, and are repeated wherever they are read. Constants depend
on weights alone. Views cost nothing, and one that PyTorch reads must alias as it does in eager.
"""

from collections import Counter
from collections.abc import Collection

import torch
from torch import Tensor, fx
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from tilework.torch._compiler import aten  # noqa: F401  # it registers the converters
from tilework.torch._compiler.builder import CONVERTERS, Builder, UnsupportedError, require
from tilework.torch._compiler.nodes import (
    example_of,
    is_dense,
    is_item,
    is_pure,
    is_view,
    name_of,
    source_of,
)
from tilework.torch._compiler.report import Report
from tilework.torch._compiler.sizes import Sizes
from tilework.torch._eligibility import has_kernels


def _is_layer(node: fx.Node) -> bool:
    return name_of(node) in CONVERTERS and CONVERTERS[name_of(node)].is_layer


def _tensors_of(node: fx.Node) -> list[Tensor]:
    return [each for each in tree_leaves(example_of(node)) if isinstance(each, Tensor)]


def find_device(graph: fx.Graph) -> torch.device:
    """That of the first layer which Tilework can run."""
    results = (each for node in graph.nodes if _is_layer(node) for each in _tensors_of(node))
    return next((each.device for each in results if has_kernels(each)), torch.device("cpu"))


def find_refusals(graph: fx.Graph, sizes: Sizes, device: torch.device) -> dict[fx.Node, str]:
    """The calls that Tilework cannot take, and why. Each is tried in a graph of its own."""
    calls = [node for node in graph.nodes if node.op == "call_function"]
    for node in calls:
        if isinstance(node.target, OpOverload) and node.target._schema.is_mutable:
            return dict.fromkeys(calls, f"the graph edits a tensor's storage, with {name_of(node)}")
    refusals: dict[fx.Node, str] = {}
    for node in calls:
        try:
            if is_item(node):
                require(source_of(node) not in refusals, "")
            else:
                Builder(sizes, device).translate(node)
                if not is_view(node) and any(map(is_view, node.users)):
                    require(is_dense(_tensors_of(node)[0]), "a view of it could show its gaps")
        except (UnsupportedError, TypeError, ValueError, RuntimeError) as error:
            refusals[node] = str(error)
    return refusals


class Partition:
    """`sessions` has each one's nodes. PyTorch can read a node once `waits[node]` have run."""

    def __init__(
        self, graph: fx.Graph, refusals: dict[fx.Node, str], weights: Collection[fx.Node]
    ) -> None:
        self._graph, self._refusals = graph, dict(refusals)
        self.constants = set(weights)
        for node in graph.nodes:
            is_repeatable = is_pure(node) or self._is_taken(node)  # as attention without dropout is
            is_computed = node.op == "call_function" and is_repeatable and _tensors_of(node)
            if node.op == "get_attr" or (
                is_computed and self.constants.issuperset(node.all_input_nodes)
            ):
                self.constants.add(node)
        self.views = {n for n in graph.nodes if self._is_taken(n) and is_view(n)}
        self._schedule()
        while idle := self._without_a_layer():
            self._refusals |= dict.fromkeys(idle, "no layer is beside it to share a session with")
            self._schedule()
        self.sessions: list[list[fx.Node]] = [[] for _ in set(self.turns.values())]
        for node, turn in self.turns.items():
            self.sessions[turn].append(node)

    def _is_taken(self, node: fx.Node) -> bool:
        return (
            node.op == "call_function" and node not in self._refusals and node not in self.constants
        )

    def _schedule(self) -> None:
        """Each node runs as early as it can, but side effects and random draws keep their order."""
        self.turns: dict[fx.Node, int] = {}  # the session of each node that has one
        self.waits: dict[fx.Node, int] = {}
        ready: dict[fx.Node, int] = {}  # the first session that can read it
        last_effect = 0
        for node in self._graph.nodes:
            ready[node] = max((ready[each] for each in node.all_input_nodes), default=0)
            waits = max((self.waits[each] for each in node.all_input_nodes), default=0)
            if not self._is_taken(node):
                if not is_pure(node):
                    waits = last_effect = max(waits, last_effect)
                ready[node] = waits
            elif node not in self.views:
                self.turns[node], waits = ready[node], ready[node] + 1
            self.waits[node] = waits

    def base_of(self, node: fx.Node) -> fx.Node:
        while node in self.views:
            node = source_of(node)
        return node

    def _without_a_layer(self) -> set[fx.Node]:
        """The nodes that no path within their session joins to a layer."""
        neighbours: dict[fx.Node, list[fx.Node]] = {node: [] for node in self.turns}
        for node, turn in self.turns.items():
            for source in map(self.base_of, node.all_input_nodes):
                if self.turns.get(source) == turn:
                    neighbours[node].append(source)
                    neighbours[source].append(node)
        pending = [node for node in self.turns if _is_layer(node)]
        while pending:
            pending += neighbours.pop(pending.pop(), ())
        return set(neighbours)

    def report(self) -> Report:
        def is_work(node: fx.Node) -> bool:
            return bool(_tensors_of(node)) and not is_item(node) and node not in self.constants

        return Report(
            [Counter(name_of(node) for node in nodes if is_work(node)) for nodes in self.sessions],
            Counter((name_of(node), why) for node, why in self._refusals.items() if is_work(node)),
        )
