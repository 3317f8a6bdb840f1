"""Hands a model to the library's reader."""

import functools
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from tilework import _native
from tilework._conv2d import Algorithm
from tilework._graph import Graph
from tilework._session import NodeTime, Session, read_settings
from tilework._typing import Array


class _Parsed(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Model: TypeAlias = str | os.PathLike[str] | bytes | _Parsed


def load(
    model: Model,
    device: str = "cpu",
    *,
    memory_limit: int | None = None,
    threads: int | None = None,
    algorithm: Algorithm = "auto",
    seed: int | None = None,
) -> Session:
    """A session for a model, given as a path, as its bytes or parsed.

    Weights in other files must lie within the model's folder, or beside it in Hugging Face's cache.
    The other arguments are `Session`'s.
    """
    _, limit, _, _ = read_settings(device, memory_limit, threads, algorithm)
    source = Source(model, limit)
    return open_session(
        source,
        source.read(),
        device=device,
        memory_limit=memory_limit,
        threads=threads,
        algorithm=algorithm,
        seed=seed,
    )


class Source:
    """A model's bytes or its file, which may be read more than once."""

    def __init__(self, model: Model, memory_limit: int) -> None:
        self._memory_limit, self._stamp = memory_limit, None
        if isinstance(model, bytes):
            self._data = model
        elif hasattr(model, "SerializeToString"):
            self._data = model.SerializeToString()
        else:
            with Path(model).open("rb") as file:
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    self._data = os.fsencode(Path(model).absolute())
                    self._stamp = _stamp_of(self._data)
                else:
                    self._data = file.read()  # such as a pipe

    def read(self, fed: tuple[str, ...] = ()) -> Graph:
        """The inputs that `fed` names do without their initializers."""
        is_path = self._stamp is not None
        if fed and is_path and _stamp_of(self._data) != self._stamp:
            raise ValueError(
                f"Session: feeding {fed[0]!r} in the place of its initializer needs the model, but "
                f"{os.fsdecode(self._data)!r} has changed or gone since it was loaded"
            )
        graph = Graph()
        graph._native = _native.Graph(self._data, is_path, self._memory_limit, fed)
        return graph


def _stamp_of(path: bytes) -> tuple[int, ...]:
    try:
        facts = os.stat(path)  # noqa: PTH116
    except FileNotFoundError:
        return ()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def open_session(source: Source, graph: Graph, **settings: Any) -> Session:
    if graph._native.defaulted_inputs():
        return _SessionWithDefaults(source, graph, settings)
    return Session(graph, **settings)


class _SessionWithDefaults(Session):
    """Initializers are folded and packed, so a run that feeds some needs a session of its own."""

    def __init__(self, source: Source, graph: Graph, settings: Mapping[str, Any]) -> None:
        super().__init__(graph, **settings)
        names = graph._native.defaulted_inputs()
        self._defaulted = frozenset(name.decode(errors="replace") for name in names)
        self._feeding = functools.lru_cache(4)(lambda fed: Session(source.read(fed), **settings))

    def _session_for(self, inputs: Mapping[str, Array] | None) -> Any:
        fed = self._defaulted.intersection(inputs) if isinstance(inputs, Mapping) else None
        return self._feeding(tuple(sorted(fed))) if fed else super()

    def run(self, inputs: Mapping[str, Array], **options: Any) -> dict[str, Array]:
        return dict(self._session_for(inputs).run(inputs, **options))

    def profile(self, inputs: Mapping[str, Array], **options: Any) -> list[NodeTime]:
        return list(self._session_for(inputs).profile(inputs, **options))

    def to_graphviz(self, inputs: Mapping[str, Array] | None = None) -> str:
        return str(self._session_for(inputs).to_graphviz(inputs))
