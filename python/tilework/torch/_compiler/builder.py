"""What the converters write a Tilework graph with."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, fx

import tilework as tw
from tilework.torch._compiler.nodes import (
    SYMBOLIC,
    arguments_of,
    example_of,
    is_empty,
    is_item,
    name_of,
    source_of,
)
from tilework.torch._compiler.sizes import Sizes

Function = TypeVar("Function", bound=Callable[..., Any])
HALVES = (torch.float16, torch.bfloat16)
_TYPES = (torch.float32, *HALVES, torch.int64, torch.int32, torch.uint8, torch.bool)


class UnsupportedError(Exception):
    """Its text says why a node stays on PyTorch."""


def require(holds: object, reason: str) -> None:
    if not holds:
        raise UnsupportedError(reason)


class Converter(NamedTuple):
    """`convert` takes a builder and the schema's arguments, and gives the first results.

    It names each argument, so that one which a later PyTorch adds leaves the node to PyTorch.
    """

    convert: Callable[..., Any]
    is_layer: bool  # it is worth a session


CONVERTERS: dict[str, Converter] = {}


def converts(*names: str, layer: bool = False) -> Callable[[Function], Function]:
    def register(convert: Function) -> Function:
        CONVERTERS.update(dict.fromkeys(names, Converter(convert, layer)))
        return convert

    return register


@functools.cache
def _cuda_operators() -> frozenset[str]:
    return frozenset(name for name, each in tw.operators().items() if each.on_cuda)


@functools.cache
def _eager_outliers(source: torch.dtype, dtype: torch.dtype, device: torch.device) -> list[int]:
    """What eager makes of floats below the range, above it, and NaN: on x86, the least integer."""
    floats = torch.tensor([-math.inf, math.inf, math.nan], dtype=source, device=device)
    return floats.to(dtype).tolist()


class Derived(NamedTuple):
    """An input that open sizes decide: `make` of their values."""

    name: str
    make: Callable[..., Tensor]
    numbers: list[Any]


class Builder:
    """A node that has not been translated becomes an input when it is first read."""

    def __init__(self, sizes: Sizes, device: torch.device) -> None:
        self.graph, self.device, self._sizes = tw.Graph(), device, sizes
        self.values: dict[fx.Node, Any] = {}
        self.inputs: list[fx.Node] = []
        self.derived: list[Derived] = []
        self.operators: set[str] = set()
        self.results: Sequence[Any] = ()  # the examples of the node that is being translated
        self._lists: dict[str, tw.Value] = {}

    @property
    def result(self) -> Any:
        return self.results[0]

    def has_made(self, node: fx.Node) -> bool:
        return node in self.values and node not in self.inputs

    def translate(self, node: fx.Node) -> Any:
        if is_item(node):
            return self.value(source_of(node))[node.args[1]]
        require(name_of(node) in CONVERTERS, "Tilework has no such operator")
        example, outer = example_of(node), self.results
        examples = example if isinstance(example, list | tuple) else [example]
        self._checked(examples[0])
        self.results = examples
        made = CONVERTERS[name_of(node)].convert(self, *arguments_of(node))
        self.results = outer
        values = [
            self.cast(value, each.dtype)
            for value, each in zip(
                made if isinstance(made, list) else [made], examples, strict=False
            )
        ]
        for value, each in zip(values, examples, strict=False):
            require(_may_have_shape(value, each.shape), "Tilework's result has another shape")
        if isinstance(example, Tensor):
            return values[0]
        wanted: list[Any] = [user.args[1] for user in node.users]
        require(max(wanted, default=0) < len(values), "a further result of it is used")
        return values

    def value(self, node: fx.Node) -> Any:
        if node not in self.values:
            self.values[node] = self._find(node)
        return self.values[node]

    def _find(self, node: fx.Node) -> Any:
        example = self._checked(example_of(node))
        self.inputs.append(node)
        return self.graph.input(node.name, example.dtype, _declared(example.shape))

    def _checked(self, example: Any) -> Tensor:
        require(isinstance(example, Tensor), "one of its settings is computed")
        require(example.dtype in _TYPES, f"it has type {_type_name(example.dtype)}")
        require(example.layout == torch.strided, "it is sparse")
        require(example.device == self.device, f"it is on {example.device}")
        require(self._sizes.knows(*example.shape), "its shape depends on data")
        require(not is_empty(example), "it is empty")
        return example

    def add(self, op: str, /, **arguments: Any) -> Any:
        """As `Graph.add`, with nodes for values."""
        require(self.device.type == "cpu" or op in _cuda_operators(), f"{op} has no CUDA kernel")
        self.operators.add(op)
        given: Any = fx.map_arg(arguments, self.value)
        return self.graph.add(op, **given)

    def cast(self, value: Any, dtype: torch.dtype) -> Any:
        """Of a value, a tensor's node or a number."""
        if not isinstance(value, tw.Value):
            if not isinstance(example_of(value), Tensor):
                return self.computed(lambda n: torch.tensor(n, dtype=dtype, device="cpu"), value)
            value = self.value(value)
        source = getattr(torch, value.dtype.name)
        if source == dtype:
            return value
        if source.is_floating_point and not dtype.is_floating_point and dtype != torch.bool:
            return self._truncate(value, source, dtype)
        return self.add("Cast", x=value, to=_type_name(dtype))

    def _truncate(self, value: tw.Value, source: torch.dtype, dtype: torch.dtype) -> Any:
        """Floats to integers. For those that do not fit, eager gives what the processor does."""
        require(dtype.is_signed, "PyTorch wraps floats into uint8, and Tilework saturates them")
        saturated, limits = self.add("Cast", x=value, to=_type_name(dtype)), torch.iinfo(dtype)
        outliers = _eager_outliers(source, dtype, self.device)
        if outliers == [limits.min, limits.max, 0]:
            return saturated
        require(outliers == [limits.min] * 3, "PyTorch treats floats beyond its type otherwise")
        fits = self.add("Less", a=value, b=self.cast(-float(limits.min), source))
        return self.add("Where", condition=fits, x=saturated, y=self.cast(limits.min, dtype))

    def integers(self, numbers: Sequence[Any]) -> tw.Value:
        """A list of sizes, of which any may be open."""
        key = str([example_of(each) for each in numbers])
        if key not in self._lists:
            self._lists[key] = self.computed(
                lambda *sizes: torch.tensor(sizes, dtype=torch.int64, device="cpu"), *numbers
            )
        return self._lists[key]

    def computed(
        self, make: Callable[..., Tensor], *arguments: Any, length: Any = None
    ) -> tw.Value:
        """`make` of some numbers: a constant, or an input if any of them is open.

        A list whose length depends on them needs that `length`.
        """
        numbers = [example_of(each) for each in arguments]
        if not any(isinstance(each, SYMBOLIC) for each in numbers):
            return self.graph.constant(make(*numbers))
        require(self._sizes.knows(*numbers), "one of its settings depends on data")
        sample = make(*(n.node.hint if isinstance(n, SYMBOLIC) else n for n in numbers))
        self.derived.append(Derived(f"sizes {len(self.derived)}", make, numbers))
        shape = _declared(sample.shape if length is None else [length])
        return self.graph.input(self.derived[-1].name, sample.dtype, shape)

    def reshape(self, x: Any, shape: Sequence[Any]) -> Any:
        declared = _declared(shape)
        if declared.count(None) == 1:  # the other sizes then stay known
            return self.add("Reshape", x=x, shape=[size or -1 for size in declared])
        return self.add("Reshape", x=x, shape=self.integers(shape), allow_zero=1)

    def slice(self, x: Any, axis: int, start: Any, end: Any, step: Any = 1) -> Any:
        starts, ends, steps = (self.integers([each]) for each in (start, end, step))
        return self.add("Slice", x=x, starts=starts, ends=ends, axes=[axis], steps=steps)


def _type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _declared(shape: Sequence[Any]) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in shape]


def _may_have_shape(value: tw.Value, shape: Sequence[Any]) -> bool:
    return value.shape is None or (
        len(value.shape) == len(shape)
        and all(
            None in (a, b) or a == b for a, b in zip(value.shape, _declared(shape), strict=True)
        )
    )
