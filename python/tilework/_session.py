"""Runs graphs."""

import itertools
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tilework import _narrow, _native
from tilework._conv2d import Algorithm, check_algorithm
from tilework._graph import Graph, TensorType
from tilework._runtime import open_device
from tilework._typing import Array


@dataclass(frozen=True)
class NodeTime:
    """The fields of `infiniopStepProfile_t`. All but `branches` are sums over the node's steps."""

    name: str
    op: str
    plan: str
    seconds: float
    operations: float = 0
    bytes: int = 0
    serial_seconds: float = 0
    pieces: int = 0
    joins: int = 0
    branches: int = 0

    def floor(self, peak: float, streaming: float) -> float:
        """The seconds that it needs at so many operations, and bytes, a second."""
        return max(self.operations / peak, self.bytes / streaming)


class State:
    """What a session carries from run to run, such as a decoder's cache: see `Session.new_state`.

    One thread at a time may change it. A call that fails leaves it as it was.
    """

    def __init__(self, native: _native.State, /) -> None:
        self._native = native

    @property
    def length(self) -> int:
        """The positions that its caches hold."""
        return self._native.length()

    def truncate(self, length: int) -> None:
        """Forgets the positions from `length` on. With 0, any state is as new."""
        self._native.truncate(max(-(2**63), min(operator.index(length), 2**63 - 1)))

    def copy(self) -> "State":
        return State(self._native.copy())

    def __copy__(self) -> "State":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "State":
        return self.copy()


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
        seed: Makes the random nodes that have no seed of their own repeatable.
    """

    def __init__(
        self,
        graph: Graph,
        device: str = "cpu",
        *,
        memory_limit: int | None = None,
        threads: int | None = None,
        algorithm: Algorithm = "auto",
        seed: int | None = None,
    ) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"Session: graph is a {type(graph).__name__}; expected a Graph")
        settings = read_settings(device, memory_limit, threads, algorithm)
        self._native = _native.Session(graph._native, *settings, _read_seed(seed))
        self.inputs: dict[str, TensorType] = graph._terminals(outputs=False)
        self.outputs: dict[str, TensorType] = graph._terminals(outputs=True)
        self._is_plain = all(map(_is_plain, (*self.inputs.values(), *self.outputs.values())))

    def new_state(self, carry: Mapping[str, str] | None = None) -> State:
        """A state that takes outputs of each run to inputs of the next, on the CPU.

        `carry` maps the outputs' names to the inputs'; by default each `present.X` goes to
        `past_key_values.X`. A cache starts empty and grows in place. Other tensors start as zeros.
        """
        if carry is not None and not isinstance(carry, Mapping):
            raise TypeError(f"State: carry is a {type(carry).__name__}; expected names by name")
        return State(self._native.new_state(None if carry is None else list(carry.items())))

    def run(
        self,
        inputs: Mapping[str, Array],
        *,
        check: bool = True,
        state: State | None = None,
        outputs: Iterable[str] | None = None,
        out: Mapping[str, Array] | None = None,
        stop: bytearray | None = None,
    ) -> dict[str, Array]:
        """The outputs by name: new, contiguous arrays of the inputs' kind.

        Args:
            check: On a GPU, whether to wait, and raise an error for a bad index.
            state: The inputs that it carries are not fed, and the outputs not returned.
            outputs: On the CPU, the only ones to compute, besides those of the state.
            out: Arrays that receive the outputs of those names.
            stop: Once any thread sets its first byte, a run on the CPU ends with `RuntimeError`.
        """
        if isinstance(outputs, str):
            raise TypeError(f"Session: outputs is {outputs!r}; expected a list of names")
        names = None if outputs is None else list(outputs)
        receivers = {} if out is None else _copy(out, "out")
        if self._is_plain:
            return dict(
                self._native.run(_copy(inputs), None, check, _open(state), names, receivers, stop)
            )
        for name in receivers.keys() & self.outputs.keys():
            if not _is_plain(self.outputs[name]):
                raise ValueError(f"Session: out cannot receive {name!r}, a {self.outputs[name]}")
        results = self._native.run(
            self._feeds(inputs), None, check, _open(state), names, receivers, stop
        )
        return self._gather(results, names)

    def profile(self, inputs: Mapping[str, Array], *, state: State | None = None) -> list[NodeTime]:
        """Runs once, and gives the time of each node that does any work, in order."""
        steps: list[tuple[Any, ...]] = []
        self._native.run(self._feeds(inputs), steps, True, _open(state), None, {}, None)
        nodes = [list(group) for _, group in itertools.groupby(steps, key=lambda step: step[:2])]
        fields = (zip(*node, strict=True) for node in nodes)
        return [
            NodeTime(names[0], ops[0], "; ".join(plans), *[*map(sum, figures), max(forks)])
            for names, ops, plans, *figures, forks in fields
        ]

    def to_graphviz(self, inputs: Mapping[str, Array] | None = None) -> str:
        """The graph as it would run on `inputs`, or as far as its declared shapes allow."""
        return self._native.draw({} if inputs is None else self._feeds(inputs))

    def _feeds(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        feeds = _copy(inputs)
        for name in feeds.keys() & self.inputs.keys():
            if (dtype := self.inputs[name].dtype) in _narrow.TYPES.values():
                feeds[name] = _narrow.to_bytes(name, feeds[name], dtype)
        return feeds

    def _gather(
        self, results: list[tuple[str, Array]], asked: list[str] | None
    ) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for name, result in results:
            if name in found:
                found[name].append(result)
            elif (dtype := self.outputs[name].dtype) in _narrow.TYPES.values():
                found[name] = _narrow.from_bytes(result, dtype)
            else:
                found[name] = result
        return {
            name: found.get(name)
            for name, type in self.outputs.items()
            if name in found or (type.is_optional and (asked is None or name in asked))
        }


def _is_plain(type: TensorType) -> bool:
    return not (type.is_sequence or type.is_optional or type.dtype in _narrow.TYPES.values())


def _read_seed(seed: int | None) -> int:
    if seed is not None and not 0 <= operator.index(seed) < 2**64 - 1:
        raise ValueError(f"Session: seed is {seed}; expected 0 to 2^64 - 2")
    return 0 if seed is None else operator.index(seed) + 1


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


def _copy(arrays: Mapping[str, Array], name: str = "inputs") -> dict[str, Array]:
    if not isinstance(arrays, Mapping):
        raise TypeError(f"Session: {name} are a {type(arrays).__name__}; expected arrays by name")
    return dict(arrays)


def _open(state: State | None) -> _native.State | None:
    if state is not None and not isinstance(state, State):
        raise TypeError(f"Session: state is a {type(state).__name__}; expected a State")
    return None if state is None else state._native
