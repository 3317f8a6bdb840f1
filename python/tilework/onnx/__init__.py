"""Runs ONNX models, as a `Session` or through ONNX Runtime's interface."""

from typing import TYPE_CHECKING, Any

from tilework._native import UnsupportedModelError
from tilework.onnx._binding import IOBinding, OrtValue
from tilework.onnx._errors import (
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    NotImplemented,
    RuntimeException,
)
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
    disable_telemetry_events,
    set_default_logger_severity,
)
from tilework.onnx._provider import get_ep_name, get_library_path, patch_onnxruntime

if TYPE_CHECKING:
    from tilework.onnx._backend import Backend

__version__ = (
    "1.32.0"  # of the ONNX Runtime whose interface this follows, since packages compare it
)
__all__ = [
    "Backend",
    "EPFail",
    "ExecutionMode",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "NotImplemented",
    "OrtValue",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "UnsupportedModelError",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "get_ep_name",
    "get_library_path",
    "load",
    "patch_onnxruntime",
    "set_default_logger_severity",
]


def __getattr__(name: str) -> Any:
    if name != "Backend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tilework.onnx._backend import Backend  # which alone needs the onnx package

    return Backend
