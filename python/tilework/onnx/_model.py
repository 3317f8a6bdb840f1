"""Turns a model into a graph, node by node."""

import graphlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx

from tilework._conv2d import Algorithm
from tilework._graph import Graph, Value
from tilework._session import DEFAULT_MEMORY_LIMIT, Session, read_settings
from tilework.onnx import _files, _versions
from tilework.onnx._files import Unsupported
from tilework.onnx._operators import CONVERTERS, Node


class UnsupportedModelError(ValueError):
    """Its message lists everything in the model that Tilework does not support."""


def load(
    model: str | os.PathLike[str] | bytes | onnx.ModelProto,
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
    read_settings(device, memory_limit, threads, algorithm)
    graph = _read_graph(model, memory_limit)
    return Session(graph, device, memory_limit=memory_limit, threads=threads, algorithm=algorithm)


def _read_graph(model: str | os.PathLike[str] | bytes | onnx.ModelProto, limit: int) -> Graph:
    if isinstance(model, onnx.ModelProto):
        return _Importer(model, None).convert(limit)
    if isinstance(model, bytes):
        return _Importer(_files.read_model(model, limit), None).convert(limit)
    path = Path(model)
    return _Importer(_files.read_model(path, limit), path).convert(limit)


class _Importer:
    def __init__(self, model: onnx.ModelProto, path: Path | None) -> None:
        self._source = model.graph
        self._path = path
        try:
            self._opset = _versions.opset_of(model)
        except Unsupported as problem:
            raise UnsupportedModelError(f"Tilework does not support {problem}") from None
        self._graph = Graph()
        self._values: dict[str, Value] = {}  # lacks whatever depends on something unsupported
        self._tensors = {tensor.name: tensor for tensor in model.graph.initializer}
        self._problems: dict[str, list[str]] = defaultdict(list)

    def convert(self, memory_limit: int) -> Graph:
        source = self._source
        attached = (a.t for node in source.node for a in node.attribute if a.HasField("t"))
        _files.check_size([*source.initializer, *attached], memory_limit)
        order = self._in_order()
        for sparse in source.sparse_initializer:
            self._problems["a sparse tensor"].append(f"tensor {sparse.values.name!r}")
        for declared in source.input:
            if declared.name not in self._tensors:
                with self._noting(f"input {declared.name!r}"):
                    self._add_input(declared)
        for name, tensor in self._tensors.items():
            with self._noting(f"tensor {name!r}"):
                self._values[name] = self._graph.constant(_files.read_tensor(tensor, self._path))
        for index in order:
            self._add_node(source.node[index], self._name_of(index))
        if self._problems:
            lines = (
                f"\n  {what}: {places[0]}" + (f" and {len(places) - 1} more" if places[1:] else "")
                for what, places in self._problems.items()
            )
            raise UnsupportedModelError("Tilework does not support these:" + "".join(lines))
        for name in dict.fromkeys(output.name for output in source.output):
            if name not in self._values:
                raise ValueError(f"nothing in the model makes the output {name!r}")
            self._graph.output(name, self._values[name])
        return self._graph

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except Unsupported as problem:
            self._problems[str(problem)].append(place)

    def _name_of(self, index: int) -> str:
        node = self._source.node[index]
        return str(node.name or f"{node.op_type}_{index}")

    def _in_order(self) -> Sequence[int]:
        """The file's own order if that is valid, since it tends to keep few tensors alive."""
        source = self._source
        given = [*self._tensors, *(declared.name for declared in source.input)]
        makers = dict.fromkeys(given + [s.values.name for s in source.sparse_initializer], -1)
        for index, node in enumerate(source.node):
            for name in filter(None, node.output):
                if name in makers:
                    raise ValueError(f"node {self._name_of(index)!r} makes {name!r} a second time")
                makers[name] = index
        needs: dict[int, set[int]] = {}
        for index, node in enumerate(source.node):
            if missing := [name for name in node.input if name and name not in makers]:
                raise ValueError(
                    f"node {self._name_of(index)!r} reads {missing[0]!r}, which nothing makes"
                )
            needs[index] = {makers[name] for name in node.input if name} - {-1}
        if all(max(earlier, default=-1) < index for index, earlier in needs.items()):
            return range(len(needs))
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            names = " -> ".join(repr(self._name_of(index)) for index in error.args[1][:10])
            raise ValueError(f"the model has a cycle through the nodes {names}") from None

    def _add_input(self, declared: onnx.ValueInfoProto) -> None:
        if not declared.type.HasField("tensor_type"):
            raise Unsupported("an input that is not a tensor")
        tensor = declared.type.tensor_type
        sizes = [
            dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
            for dim in tensor.shape.dim
        ]
        self._values[declared.name] = self._graph.input(
            declared.name,
            _files.dtype_of(tensor.elem_type),
            sizes if tensor.HasField("shape") else None,
        )

    def _add_node(self, proto: onnx.NodeProto, name: str) -> None:
        place = f"node {name!r}"
        standard = proto.domain in _versions.DOMAINS
        if not standard or proto.op_type not in CONVERTERS:
            op = proto.op_type if standard else f"{proto.domain}.{proto.op_type}"
            self._problems[f"the operator {op!r}"].append(place)
            return
        converter = CONVERTERS[proto.op_type]
        node = Node(proto, name, self._opset, self._graph, self._path, self._tensors)
        found = *_versions.check_node(proto, name, self._opset), *converter.problems(node)
        problems = dict.fromkeys(found)
        for problem in problems:
            self._problems[problem].append(place)
        if problems or any(name and name not in self._values for name in proto.input):
            return
        node.inputs = [self._values[name] if name else None for name in proto.input]
        try:
            with self._noting(place):
                results = converter.convert(node)
                self._values.update(zip(proto.output, results, strict=False))
        except TypeError as error:
            # Such as Conv in f64: it belongs in the same list.
            self._problems[getattr(error, "cause", str(error))].append(place)
