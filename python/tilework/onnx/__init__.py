"""Runs ONNX models, as a `Session` or through ONNX Runtime's interface."""

from typing import TYPE_CHECKING, Any

from tilework._native import UnsupportedModelError
from tilework.onnx._binding import IOBinding, OrtValue
from tilework.onnx._inference import (
    InferenceSession,
    ModelMetadata,
    NodeArg,
    get_available_providers,
    get_device,
)
from tilework.onnx._model import load
from tilework.onnx._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)

if TYPE_CHECKING:
    from tilework.onnx._backend import Backend

__all__ = [
    "Backend",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "UnsupportedModelError",
    "get_available_providers",
    "get_device",
    "load",
    "set_default_logger_severity",
]


def __getattr__(name: str) -> Any:
    if name != "Backend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tilework.onnx._backend import Backend  # which alone needs the onnx package

    return Backend
