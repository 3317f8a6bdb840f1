"""A captured graph. It keeps an assembly for each set of frozen weights, until one changes."""

import ctypes
import functools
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
from tilework.torch._packing import PackedForms, forget, stamps_of

_MOST_EDITS = 3  # of a buffer alone, after which it counts as an input


class _Snapshot:
    """The bytes of some tensors, which must still lie where they did when they are compared."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        # Tensor.numpy() would forbid resizing them ever after.
        self._views = [
            memoryview((ctypes.c_char * each.nbytes).from_address(each.data_ptr()))
            for each in tensors
        ]
        self._bytes = b"".join(self._views)

    def have_changed(self) -> bool:
        return b"".join(self._views) != self._bytes


class Program:
    _boxed_call = True  # AOTAutograd then passes the arguments as one list

    def __init__(
        self, module: fx.GraphModule, lasting: Collection[int], algorithm: Algorithm
    ) -> None:
        """`lasting` has the places of the frozen inputs. Each call reads the others as they are."""
        graph = module.graph
        self._module, self._algorithm = module, algorithm
        self._inputs = graph.find_nodes(op="placeholder")
        self._sizes, self._device = Sizes(graph), find_device(graph)
        self._sizes.cut_false_dependencies(graph)
        self._refusals = find_refusals(graph, self._sizes, self._device)
        examples = {i: example_of(node) for i, node in enumerate(self._inputs) if i in lasting}
        examples = {i: each for i, each in examples.items() if _has_fixed_layout(each)}
        # PyTorch does not count a BatchNorm's edits of its statistics, so lists that are no
        # parameters are compared by value. Those that cannot be, as on a GPU, are inputs instead.
        self._compared = {i for i, each in examples.items() if _may_be_statistics(each)}
        self._weights = [
            i
            for i, each in examples.items()
            if i not in self._compared or (each.is_cpu and each.is_contiguous())
        ]
        self._assemblies = PackedForms()
        self._stamps: dict[int, object] = {}
        self._edits = Counter[int]()

    def report(self) -> Report:
        return self._partition(self._weights).report()

    def __call__(self, arguments: list[Any]) -> Any:
        places = tuple([i for i in self._weights if not arguments[i].is_inference()])
        weights = [arguments[i] for i in places]
        make = functools.partial(self._assemble, places, weights)
        assembly, statistics = self._assemblies.get(weights, places, make)
        if statistics.have_changed():
            forget(weights[i] for i, place in enumerate(places) if place in self._compared)
            assembly, _ = self._assemblies.get(weights, places, make)
        return assembly.run(arguments)

    def _partition(self, places: Sequence[int]) -> Partition:
        return Partition(self._module.graph, self._refusals, [self._inputs[i] for i in places])

    def _assemble(self, places: Sequence[int], given: list[Tensor]) -> tuple[Assembly, _Snapshot]:
        weights = dict(zip(places, given, strict=True))
        self._give_up_on_state(weights)
        statistics = _Snapshot([each for i, each in weights.items() if i in self._compared])
        by_node = {self._inputs[i]: weight for i, weight in weights.items()}
        settings = self._sizes, self._device, self._algorithm
        return Assembly(self._module, self._partition(places), by_node, *settings), statistics

    def _give_up_on_state(self, weights: dict[int, Tensor]) -> None:
        """A buffer that keeps changing by itself would have the weights packed on each call."""
        before, self._stamps = self._stamps, {i: stamps_of([each]) for i, each in weights.items()}
        changed = [i for i, stamp in self._stamps.items() if before.get(i, stamp) != stamp]
        if not any(isinstance(weights[i], nn.Parameter) for i in changed):
            self._edits.update(changed)
            self._weights = [i for i in self._weights if self._edits[i] < _MOST_EDITS]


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
