"""Runs graphs."""

import itertools
import operator
from collections.abc import Mapping
from dataclasses import dataclass

from tilework import _native
from tilework._conv2d import Algorithm, check_algorithm
from tilework._graph import Graph, TensorType
from tilework._runtime import open_device
from tilework._typing import Array


@dataclass(frozen=True)
class NodeTime:
    name: str
    op: str
    plan: str
    seconds: float


class Session:
    """An optimised copy of a graph, which threads may share.

    Args:
        device: `"cpu"`, `"cuda"` or `"cuda:N"`. A GPU takes its own arrays without a copy, and
            copies the host's there and back.
        memory_limit: The most bytes that one run's constants, packed filters, intermediate tensors
            and outputs may take. More raises `MemoryError` before it is allocated. None is the
            machine's memory.
        threads: The session's own CPU thread count. None or 0 leaves it to `set_num_threads`.
        algorithm: `"direct"` keeps every node from using a transform such as Winograd.
    """

    def __init__(
        self,
        graph: Graph,
        device: str = "cpu",
        *,
        memory_limit: int | None = None,
        threads: int | None = None,
        algorithm: Algorithm = "auto",
    ) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"Session: graph is a {type(graph).__name__}; expected a Graph")
        settings = read_settings(device, memory_limit, threads, algorithm)
        self._native = _native.Session(graph._native, *settings)
        self.inputs: dict[str, TensorType] = graph._terminals(outputs=False)
        self.outputs: dict[str, TensorType] = graph._terminals(outputs=True)

    def run(self, inputs: Mapping[str, Array], *, check: bool = True) -> dict[str, Array]:
        """The outputs by name: new, contiguous arrays of the inputs' kind.

        On a GPU it waits, to raise an error for a bad index, unless `check` is false.
        """
        return dict(self._native.run(_copy(inputs), None, check))

    def profile(self, inputs: Mapping[str, Array]) -> list[NodeTime]:
        """Runs once, and gives the time of each node that does any work, in order."""
        steps: list[tuple[str, str, str, float]] = []
        self._native.run(_copy(inputs), steps, True)
        nodes = [list(group) for _, group in itertools.groupby(steps, key=lambda step: step[:2])]
        return [
            NodeTime(*node[0][:2], "; ".join(s[2] for s in node), sum(s[3] for s in node))
            for node in nodes
        ]

    def to_graphviz(self, inputs: Mapping[str, Array] | None = None) -> str:
        """The graph as it would run on `inputs`, or as far as its declared shapes allow."""
        return self._native.draw({} if inputs is None else _copy(inputs))


def read_settings(
    device: str, memory_limit: int | None, threads: int | None, algorithm: Algorithm
) -> tuple[int, int, int, bool]:
    if memory_limit is not None and operator.index(memory_limit) < 0:
        raise ValueError(f"Session: memory_limit is {memory_limit}; expected a number of bytes")
    count = 0 if threads is None else operator.index(threads)
    if not 0 <= count <= _native.MAX_THREADS:
        raise ValueError(f"Session: threads is {threads}; expected 1 to {_native.MAX_THREADS}")
    check_algorithm("Session", algorithm)
    limit = (
        _native.MACHINE_MEMORY_LIMIT
        if memory_limit is None
        else min(operator.index(memory_limit), 2**63)
    )
    return open_device(device), limit, count, algorithm == "direct"


def _copy(inputs: Mapping[str, Array]) -> dict[str, Array]:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"Session: inputs are a {type(inputs).__name__}; expected arrays by name")
    return dict(inputs)
