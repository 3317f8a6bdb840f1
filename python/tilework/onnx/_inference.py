"""ONNX Runtime's `InferenceSession`, over a `Session`."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tilework._graph import Graph
from tilework._runtime import devices
from tilework._session import read_settings
from tilework._typing import Array
from tilework.onnx._binding import IOBinding, OrtValue, array_of, tensor_type
from tilework.onnx._model import Model, Source, open_session
from tilework.onnx._options import RunOptions, SessionOptions

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

_Settings: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. An open size is its name, or None; an open rank has no sizes."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_CUDA, _CPU] if len(devices()) > 1 else [_CPU]


def get_device() -> str:
    return "GPU" if len(devices()) > 1 else "CPU"


class InferenceSession:
    """Runs on a GPU if `providers` prefer one that can run the model, and else on the CPU."""

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, _Settings]] | None = None,
        provider_options: Sequence[_Settings] | None = None,
    ) -> None:
        self._options = sess_options or SessionOptions()
        threads = max(self._options.intra_op_num_threads, 0)  # scripts write -1 for the default
        _, limit, _, _ = read_settings("cpu", self._options.memory_limit, threads, "auto")
        source = Source(path_or_bytes, limit)
        graph = source.read()
        start = functools.partial(
            open_session, source, graph, memory_limit=self._options.memory_limit, threads=threads
        )
        outputs = {each.name: each for each in _describe(graph, True)}
        self._inputs = _describe(graph, False)
        self._outputs = [outputs[name.decode()] for name in graph._native.listed_outputs()]
        self._metadata = _metadata_of(graph)
        if (gpu := _preferred_gpu(providers or [], provider_options or [])) is not None:
            with contextlib.suppress(ValueError):  # such as an operator without a CUDA kernel
                self._session = start(device=gpu)
                self._providers = [_CUDA, _CPU]
                return
        self._session = start()
        self._providers = [_CPU]

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Array],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The outputs of those names, or else all, in the model's order."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names is {output_names!r}; expected a list of names")
        known = self._session.outputs
        names = [] if output_names is None else list(output_names)
        for name in names:
            if name not in known:
                raise ValueError(f"there is no output {name!r}; expected one of {list(known)}")
        outputs = self._session.run(_arrays_of(input_feed))
        return [outputs[name] for name in names or [each.name for each in self._outputs]]

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """A present that is bound to the memory of its past is written in place."""
        if iobinding._session is not self:
            raise ValueError("the binding is of another session; expected one from io_binding()")
        bound = iobinding._outputs
        outputs = self._session.run(
            _arrays_of(iobinding._inputs),
            outputs=bound if self._providers == [_CPU] else None,
            out=_arrays_of(bound),
        )
        iobinding._results = [value or OrtValue(outputs[name]) for name, value in bound.items()]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options


def _arrays_of(values: Mapping[str, Any]) -> Mapping[str, Array]:
    if not isinstance(values, Mapping):
        return values  # for the session to refuse
    return {name: array_of(value) for name, value in values.items()}


def _preferred_gpu(
    providers: Sequence[str | tuple[str, _Settings]], options: Sequence[_Settings]
) -> str | None:
    for provider, beside in itertools.zip_longest(providers, options[: len(providers)]):
        name, settings = (provider, beside or {}) if isinstance(provider, str) else provider
        if name == _CPU:
            return None
        if name == _CUDA:
            return f"cuda:{settings.get('device_id', 0)}"
    return None


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _describe(graph: Graph, outputs: bool) -> list[NodeArg]:
    described = []
    for name, value, axes in graph._native.terminals(outputs):
        dtype, _ = graph._native.type_of(value)
        shape = [size if size >= 0 else _text(axis) or None for size, axis in axes or ()]
        described.append(NodeArg(name.decode(), tensor_type(dtype), shape))
    return described


def _metadata_of(graph: Graph) -> ModelMetadata:
    texts, version, entries = graph._native.model()
    producer, domain, description, graph_name, graph_description = map(_text, texts)
    custom = {_text(key): _text(value) for key, value in entries}
    return ModelMetadata(
        producer, domain, description, graph_name, graph_description, version, custom
    )
