"""Runs convolutional networks from ONNX files."""

import importlib.util

if importlib.util.find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "tilework.onnx needs the onnx package: pip install 'tilework[onnx]'", name="onnx"
    )

from tilework.onnx._backend import Backend
from tilework.onnx._model import UnsupportedModelError, load

__all__ = ["Backend", "UnsupportedModelError", "load"]
