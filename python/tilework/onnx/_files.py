"""Reads a model and its tensors, within a limit on memory and within the model's folder."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

_TYPES = (
    *("FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE", "BOOL"),
    *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
)


class Unsupported(Exception):
    """Something valid in ONNX that Tilework does not do."""


def read_model(source: Path | bytes, memory_limit: int) -> onnx.ModelProto:
    subject = str(source) if isinstance(source, Path) else "the model"
    if isinstance(source, Path):
        _require_room(source.stat().st_size, memory_limit)
        source = source.read_bytes()
    complaint = f"{subject} is truncated, or is not an ONNX model"
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(source)
    except DecodeError:
        raise ValueError(complaint) from None
    # A file that ends between two fields still parses, but the opsets follow the graph.
    if not model.HasField("graph") or not model.opset_import:
        raise ValueError(complaint)
    return model


def dtype_of(element_type: int) -> np.dtype[Any]:
    known = element_type in onnx.TensorProto.DataType.values()
    name = onnx.TensorProto.DataType.Name(element_type) if known else str(element_type)
    if name not in _TYPES:
        raise Unsupported(f"the type {name}")
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element_type))


def check_size(tensors: Iterable[onnx.TensorProto], memory_limit: int) -> None:
    total = 0
    for tensor in tensors:
        if min(tensor.dims, default=0) < 0 or len(tensor.dims) > 16:
            raise ValueError(
                f"tensor {tensor.name!r} has shape {list(tensor.dims)[:17]}; "
                "expected at most 16 sizes, none negative"
            )
        try:
            total += math.prod(tensor.dims) * dtype_of(tensor.data_type).itemsize
        except Unsupported:
            continue  # it is never read
    _require_room(total, memory_limit)


def _require_room(size: int, memory_limit: int) -> None:
    if size > memory_limit:
        raise MemoryError(
            f"the model's tensors take {size} bytes; "
            f"expected at most the memory limit of {memory_limit}"
        )


def read_tensor(tensor: onnx.TensorProto, model: Path | None) -> NDArray[Any]:
    dtype = dtype_of(tensor.data_type)
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        return _read_external(tensor, dtype, model)
    try:
        return onnx.numpy_helper.to_array(tensor)
    except ValueError:
        raise ValueError(
            f"tensor {tensor.name!r} is truncated: its data does not fill {list(tensor.dims)}"
        ) from None


def _belongs_to(model: Path, weights: Path) -> bool:
    folder, target = model.parent.resolve(), weights.resolve()
    if target.is_relative_to(folder):
        return True
    # In Hugging Face's cache, every file of a model's folder is a link into one folder of blobs.
    return (
        weights.parent.resolve().is_relative_to(folder)
        and target.parent.name == "blobs"
        and target.parent == model.resolve().parent
    )


def _read_external(
    tensor: onnx.TensorProto, dtype: np.dtype[Any], model: Path | None
) -> NDArray[Any]:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location = fields.get("location", "")
    subject = f"tensor {tensor.name!r} lies in {location!r}"
    if model is None:
        raise ValueError(f"{subject}; load the model by its path, so that it has a folder")
    path = model.parent / location
    if not _belongs_to(model, path):
        raise ValueError(f"{subject}, outside the model's folder")
    if not path.is_file():
        raise ValueError(f"{subject}, which is missing or is not a file")
    count = math.prod(tensor.dims)
    size = count * dtype.itemsize
    offset, length = fields.get("offset", "0"), fields.get("length", str(size))
    if not (offset.isdecimal() and length.isdecimal() and int(length) == size):
        raise ValueError(f"{subject} as {length!r} bytes at {offset!r}; expected {size} bytes")
    if int(offset) + size > path.stat().st_size:
        raise ValueError(f"{subject}, which is truncated: expected {int(offset) + size} bytes")
    return np.fromfile(path, dtype, count, offset=int(offset)).reshape(tuple(tensor.dims))
