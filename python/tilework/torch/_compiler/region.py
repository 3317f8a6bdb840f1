"""Some nodes of a graph as one session, which gives tensors with eager's strides."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx

import tilework as tw
from tilework._conv2d import Algorithm
from tilework.torch._compiler.builder import Builder
from tilework.torch._compiler.nodes import example_of, order_of
from tilework.torch._compiler.partition import Partition
from tilework.torch._compiler.sizes import MOST_SHAPES, Sizes


class RegionBuilder(Builder):
    """Takes in the constants and the views that its nodes read."""

    def __init__(
        self,
        sizes: Sizes,
        device: torch.device,
        partition: Partition,
        constants: Mapping[fx.Node, Any],
    ) -> None:
        super().__init__(sizes, device)
        self._partition, self._constants = partition, constants
        self._borrowed: dict[object, tw.Value] = {}

    def has_made(self, node: fx.Node) -> bool:
        return node in self._partition.turns and super().has_made(node)

    def _find(self, node: fx.Node) -> Any:
        if node in self._partition.constants:
            return self._constant(self._constants[node])
        return self.translate(node) if node in self._partition.views else super()._find(node)

    def _constant(self, tensor: Tensor) -> Any:
        """A weight is borrowed, once however often it is read, and without what it repeats."""
        once = tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())]
        key = once.data_ptr(), once.dtype, once.shape, once.stride()
        if key not in self._borrowed:
            self._borrowed[key] = self.graph.constant(once, copy=False)
        if once.shape == tensor.shape:
            return self._borrowed[key]
        return self.add("Expand", x=self._borrowed[key], shape=list(tensor.shape))


class Region:
    """`run` takes the values of the builder's inputs, and of the graph's open sizes."""

    def __init__(
        self, builder: Builder, outputs: Sequence[fx.Node], sizes: Sizes, algorithm: Algorithm
    ) -> None:
        self._outputs: list[tuple[str, list[int] | None]] = []
        for node in outputs:
            order, value = order_of(example_of(node)), builder.value(node)
            inverse = None if order == sorted(order) else [order.index(i) for i in sorted(order)]
            laid = builder.add("Transpose", x=value, perm=order) if inverse else value
            builder.graph.output(node.name, laid)
            self._outputs.append((node.name, inverse))
        device, derived = builder.device, builder.derived
        self._names = [node.name for node in builder.inputs]
        self._checks = "Gather" in builder.operators  # which makes a GPU wait
        self._session = tw.Session(builder.graph, str(device), algorithm=algorithm)

        @functools.lru_cache(MOST_SHAPES)
        def derive(*values: int) -> dict[str, Tensor]:
            return {
                name: make(*sizes.evaluate(numbers, values)).to(device)
                for name, make, numbers in derived
            }

        self._derive = derive

    def run(self, inputs: Sequence[Tensor], sizes: Sequence[int]) -> list[Tensor]:
        feeds = dict(zip(self._names, inputs, strict=True), **self._derive(*sizes))
        results: dict[str, Any] = self._session.run(feeds, check=self._checks)
        return [
            results[name].permute(inverse).detach() if inverse else results[name]
            for name, inverse in self._outputs
        ]
