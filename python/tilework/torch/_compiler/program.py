"""A captured graph. It keeps an assembly for each set of weights, until one of them changes."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn

from tilework._conv2d import Algorithm
from tilework.torch._compiler.assembly import Assembly
from tilework.torch._compiler.nodes import example_of
from tilework.torch._compiler.partition import Partition, find_device, find_refusals
from tilework.torch._compiler.report import Report
from tilework.torch._compiler.sizes import Sizes
from tilework.torch._packing import PackedForms, stamp_of

_MOST_EDITS = 3  # of a buffer alone, after which it counts as an input


class Program:
    _boxed_call = True  # AOTAutograd then passes the arguments as one list

    def __init__(
        self, module: fx.GraphModule, lasting: Collection[int], algorithm: Algorithm
    ) -> None:
        """`lasting` has the places of the inputs that may be packed."""
        graph = module.graph
        self._module, self._algorithm = module, algorithm
        self._inputs = graph.find_nodes(op="placeholder")
        self._sizes, self._device = Sizes(graph), find_device(graph)
        self._sizes.cut_false_dependencies(graph)
        self._refusals = find_refusals(graph, self._sizes, self._device)
        examples = {i: example_of(node) for i, node in enumerate(self._inputs) if i in lasting}
        examples = {i: each for i, each in examples.items() if _has_fixed_layout(each)}
        # PyTorch does not count a BatchNorm's edits of its statistics, so lists that are no
        # parameters are compared by value. On a GPU that would wait, and they are inputs instead.
        lists = [i for i, each in examples.items() if _may_be_statistics(each)]
        self._compared = [i for i in lists if examples[i].is_cpu]
        self._weights = [i for i in examples if i not in lists or examples[i].is_cpu]
        self._assemblies = PackedForms()
        self._stamps: dict[int, object] = {}
        self._edits = Counter[int]()

    def report(self) -> Report:
        return self._partition(self._weights).report()

    def __call__(self, arguments: list[Any]) -> Any:
        places = tuple([i for i in self._weights if not arguments[i].is_inference()])
        weights = [arguments[i] for i in places]
        assembly = self._assemblies.get(
            weights,
            places,
            lambda: self._assemble(dict(zip(places, weights, strict=True))),
            _bytes_of([arguments[i] for i in self._compared]),
        )
        return assembly.run(arguments)

    def _partition(self, places: Sequence[int]) -> Partition:
        return Partition(self._module.graph, self._refusals, [self._inputs[i] for i in places])

    def _assemble(self, weights: dict[int, Tensor]) -> Assembly:
        self._give_up_on_state(weights)
        return Assembly(
            self._module,
            self._partition(list(weights)),
            {self._inputs[i]: weight for i, weight in weights.items()},
            self._sizes,
            self._device,
            self._algorithm,
        )

    def _give_up_on_state(self, weights: dict[int, Tensor]) -> None:
        """A buffer that keeps changing by itself would have the weights packed on each call."""
        before, self._stamps = self._stamps, {i: stamp_of(each) for i, each in weights.items()}
        changed = [i for i, stamp in self._stamps.items() if before.get(i, stamp) != stamp]
        if not any(isinstance(weights[i], nn.Parameter) for i in changed):
            self._edits.update(changed)
            self._weights, self._compared = (
                [i for i in places if self._edits[i] < _MOST_EDITS]
                for places in (self._weights, self._compared)
            )


def _has_fixed_layout(example: Any) -> bool:
    return (
        isinstance(example, Tensor)
        and example.layout == torch.strided
        and all(isinstance(size, int) for size in example.shape)
    )


def _may_be_statistics(example: Tensor) -> bool:
    return (
        example.dim() == 1 and example.is_floating_point() and not isinstance(example, nn.Parameter)
    )


def _bytes_of(lists: list[Tensor]) -> bytes:
    return torch.cat(lists).view(torch.uint8).numpy().tobytes() if lists else b""
