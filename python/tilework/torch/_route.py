"""Takes calls of `tw.conv2d` and the rest on tensors that require grad to PyTorch's operators."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tilework import _native
from tilework.torch._operators import refuse_tangents

_WITH_EPILOGUE = {"conv2d": "Conv2D", "matmul": "MatMul"}


def call(name: str, out: object, *arguments: Any) -> Any:
    if out is not None:
        raise ValueError(
            f"{name}: a tensor requires grad, which cannot be recorded with out=; "
            "leave out= out, or use torch.no_grad()"
        )
    refuse_tangents(*arguments)
    if name == "clip" and any(getattr(bound, "requires_grad", False) for bound in arguments[1:]):
        # To the operator, bounds are plain numbers.
        x, *bounds = _tensors(*arguments)
        return x.clamp(*(None if bound is None else bound.reshape(()) for bound in bounds))
    curve: Callable[..., Any] = _unchanged
    if name in _WITH_EPILOGUE:  # whose last argument is the activation
        bounds_of_clip, curve = _split_activation(arguments[-1], _WITH_EPILOGUE[name])
        arguments = *arguments[:-1], bounds_of_clip
    adapt = _ADAPTERS.get(name, lambda *same: same)
    adapted = adapt(*arguments)
    # What was made here from lists and arrays joins the caller's tensors.
    device, given = _device_of(arguments), {id(each) for each in arguments}
    y = getattr(torch.ops.tilework, name)(
        *(a.to(device) if isinstance(a, Tensor) and id(a) not in given else a for a in adapted)
    )
    return curve(y)


def _split_activation(activation: object, name: str) -> tuple[tuple[Any, Any], Callable[..., Any]]:
    """Into the bounds that the operator clips to, and a function of PyTorch's to apply after it."""
    match _native.read_activation(activation, name):
        case None:
            return (None, None), _unchanged
        case "relu":
            return (0.0, None), _unchanged
        case "gelu_tanh":
            return (None, None), functools.partial(F.gelu, approximate="tanh")
        case str(function):
            return (None, None), getattr(F, function)
        case (str(function), slope):
            return (None, None), lambda y: getattr(F, function)(y, slope)
        case bounds:
            return bounds, _unchanged


def _unchanged(y: Tensor) -> Tensor:
    return y


def _device_of(arguments: tuple[Any, ...]) -> torch.device:
    return next(
        (a.device for a in arguments if isinstance(a, Tensor) and a.is_cuda), torch.device("cpu")
    )


def _tensors(*arguments: Any) -> list[Any]:
    """Lists and scalars take the type of the first tensor, and arrays are copied."""
    dtype = next((each.dtype for each in arguments if isinstance(each, Tensor)), None)

    def convert(given: Any) -> Tensor | None:
        if given is None or isinstance(given, Tensor):
            return given
        if not hasattr(given, "dtype"):
            return torch.tensor(given, dtype=dtype)
        array = np.array(given)
        if array.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)

    return [convert(each) for each in arguments]


def _conv2d(x: Any, filter: Any, bias: Any, residual: Any, *options: Any) -> tuple[Any, ...]:
    x, filter, bias, residual = _tensors(x, filter, bias, residual)
    *window, algorithm, bounds = options
    resolved = _native.conv2d_options(x.detach(), filter.detach(), *window, algorithm)
    return x, filter, bias, *resolved, *bounds, residual, algorithm


def _matmul(a: Any, b: Any, bias: Any, residual: Any, bounds: Any) -> tuple[Any, ...]:
    a, b, bias, residual = _tensors(a, b, bias, residual)
    return a, b, bias, *bounds, residual


def _reduce(x: Tensor, axes: Any, keepdims: object) -> tuple[Any, ...]:
    listed = None if axes is None else list(map(operator.index, axes if np.ndim(axes) else [axes]))
    return x, listed, bool(keepdims)


def _clip(x: Tensor, *bounds: Any) -> tuple[Any, ...]:
    return x, *(None if bound is None else float(bound) for bound in bounds)


def _indices(given: Any) -> Any:
    empty = isinstance(given, list | tuple) and np.size(given) == 0
    return _tensors(np.array(given, np.int64) if empty else given)[0]


def _coding(anchor: Any, other: Any, *lists: Any) -> tuple[Any, ...]:
    return *_tensors(anchor, other), *([*map(float, values)] for values in lists)


def _decoding(*arguments: Any) -> tuple[Any, ...]:
    *coding, image, clip = arguments
    return *_coding(*coding), None if image is None else [*map(operator.index, image)], float(clip)


def _roi_align(
    x: Any, boxes: Any, size: Any, scale: Any, ratio: Any, aligned: bool
) -> tuple[Any, ...]:
    sizes = np.broadcast_to(size, 2).tolist()
    return *_tensors(x, boxes), sizes, float(scale), operator.index(ratio), aligned


_ADAPTERS: dict[str, Callable[..., Any]] = {
    "conv2d": _conv2d,
    "matmul": _matmul,
    "clip": _clip,
    "where": lambda condition, x, y: (*_tensors(condition), *_tensors(x, y)),
    "gather": lambda data, indices, axis: (*_tensors(data), _indices(indices), axis),
    "bounding_box_encode": _coding,
    "bounding_box_decode": _decoding,
    "box_iou": _tensors,
    "nms": lambda boxes, scores, threshold, classes: (
        *_tensors(boxes, scores),
        float(threshold),
        _indices(classes),
    ),
    "roi_align": _roi_align,
    **dict.fromkeys(("reduce_max", "reduce_min", "reduce_mean", "reduce_sum"), _reduce),
}
