"""Hands a model to the library's reader."""

import os
import stat
from pathlib import Path
from typing import Protocol, TypeAlias

from tilework import _native
from tilework._conv2d import Algorithm
from tilework._graph import Graph
from tilework._session import DEFAULT_MEMORY_LIMIT, Session, read_settings


class _Parsed(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Model: TypeAlias = str | os.PathLike[str] | bytes | _Parsed


def load(
    model: Model,
    device: str = "cpu",
    *,
    memory_limit: int = DEFAULT_MEMORY_LIMIT,
    threads: int | None = None,
    algorithm: Algorithm = "auto",
) -> Session:
    """A session for a model, given as a path, as its bytes or parsed.

    Weights in other files must lie within the model's folder, or beside it in Hugging Face's cache.
    The other arguments are `Session`'s.
    """
    _, limit, _, _ = read_settings(device, memory_limit, threads, algorithm)
    graph = read_graph(model, limit)
    return Session(graph, device, memory_limit=memory_limit, threads=threads, algorithm=algorithm)


def read_graph(model: Model, memory_limit: int) -> Graph:
    graph = Graph()
    graph._native = _native.Graph(*_source_of(model), memory_limit)
    return graph


def _source_of(model: Model) -> tuple[bytes, bool]:
    """The model's bytes or its path, and whether it is the path."""
    if isinstance(model, bytes):
        return model, False
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString(), False
    with Path(model).open("rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return os.fsencode(model), True
        return file.read(), False  # such as a pipe
