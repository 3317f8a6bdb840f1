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
from tilework.onnx import _errors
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

    _gpu: str | None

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
        with _errors.while_loading():
            source = Source(path_or_bytes, limit)
            # It may hold the model's bytes, which only a change of device needs.
            self._source = source if len(devices()) > 1 else None
            graph = source.read()
            outputs = {each.name: each for each in _describe(graph, True, self._options._sizes)}
            self._inputs = _describe(graph, False, self._options._sizes)
            self._outputs = [outputs[name.decode()] for name in graph._native.listed_outputs()]
            self._metadata = _metadata_of(graph)
            self._start(source, graph, _preferred_gpu(providers or [], provider_options or []))

    def _start(self, source: Source, graph: Graph, gpu: str | None) -> None:
        threads = max(self._options.intra_op_num_threads, 0)
        limit = self._options.memory_limit
        start = functools.partial(open_session, source, graph, memory_limit=limit, threads=threads)
        if gpu is not None:
            with contextlib.suppress(ValueError):  # such as an operator without a CUDA kernel
                self._session, self._gpu = start(device=gpu), gpu
                return
        self._session, self._gpu = start(), None

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, _Settings]] | None = None,
        provider_options: Sequence[_Settings] | None = None,
    ) -> None:
        """Reads the model again, if the device changes."""
        gpu = _preferred_gpu(providers or [], provider_options or [])
        if gpu != self._gpu and self._source is not None:
            self._start(self._source, self._source.read(), gpu)

    def disable_fallback(self) -> None:
        """A run never falls back to another provider."""

    def _run(
        self, feeds: Mapping[str, Any], options: RunOptions | None, **more: Any
    ) -> dict[str, Array]:
        stop = None if options is None else options._stop
        try:
            return self._session.run(_arrays_of(feeds), stop=stop, **more)
        except (IndexError, MemoryError, RuntimeError, TypeError, ValueError) as error:
            is_terminated = options is not None and options.terminate
            if isinstance(error, RuntimeError) and not is_terminated:
                raise
            raise _errors.of_run(error, is_terminated) from None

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
                raise _errors.InvalidArgument(
                    f"there is no output {name!r}; expected one of {list(known)}"
                )
        outputs = self._run(input_feed, run_options)
        return [outputs[name] for name in names or [each.name for each in self._outputs]]

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)
        ]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """A present that is bound to the memory of its past is written in place."""
        if iobinding._session is not self:
            raise ValueError("the binding is of another session; expected one from io_binding()")
        bound = iobinding._outputs
        outputs = self._run(
            iobinding._inputs,
            run_options,
            outputs=None if self._gpu else bound,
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
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        first = {_CUDA: {"device_id": self._gpu.removeprefix("cuda:")}} if self._gpu else {}
        return first | {_CPU: {}}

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


def _describe(graph: Graph, outputs: bool, fixed: Mapping[str, int]) -> list[NodeArg]:
    described = []
    types = graph._terminals(outputs=outputs).items()
    for (name, type), (*_, axes) in zip(types, graph._native.terminals(outputs), strict=True):
        shape = [
            size if size >= 0 else fixed.get(_text(axis), _text(axis) or None)
            for size, axis in axes or ()
        ]
        text = tensor_type(type.dtype.name)
        text = f"seq({text})" if type.is_sequence else text
        text = f"optional({text})" if type.is_optional else text
        described.append(NodeArg(name, text, [] if type.is_sequence else shape))
    return described


def _metadata_of(graph: Graph) -> ModelMetadata:
    texts, version, entries = graph._native.model()
    producer, domain, description, graph_name, graph_description = map(_text, texts)
    custom = {_text(key): _text(value) for key, value in entries}
    return ModelMetadata(
        producer, domain, description, graph_name, graph_description, version, custom
    )
