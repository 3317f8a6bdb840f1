"""The suite of operators that are bound by memory."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

import tilework as tw
from bench import machine
from bench.case import Calls, Case, Measure

MEASURES = [
    Measure("Tilework over PyTorch", ("torch",), ("tilework",)),
    Measure("Tilework over the faster of PyTorch and NumPy", ("torch", "numpy"), ("tilework",)),
    Measure("Share of the streaming rate, with out=", machine.COPIES, ("tilework out=",)),
    Measure("Share of the rate of reading alone, with out=", ("read",), ("tilework out=",)),
    Measure("64 elements, Tilework over PyTorch", ("torch call",), ("tilework tensor call",)),
    Measure("64 elements, Tilework over NumPy", ("numpy call",), ("tilework array call",)),
]

_TYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i64": np.int64}
_AXES = {"2+3": (2, 3), "1": (1,), "3": (3,), "0+2+3": (0, 2, 3), "all": (0, 1, 2, 3)}
_WIDTH = 1920


@dataclass(frozen=True)
class _Workload:
    operator: str
    name: str
    types: tuple[str, str]
    inputs: Callable[[Any, bool], list[Any]]  # of a type, large or small
    ours: Callable[..., Any]
    torch: Callable[..., Any]
    numpy: Callable[..., Any]
    read: Callable[..., int] = lambda *inputs: sum(array.nbytes for array in inputs)


def _uniform(dtype: Any, *shape: int) -> Any:
    seed = int(torch.randint(1 << 30, ()))
    return np.random.default_rng(seed).random(shape, np.float32).astype(dtype)


def _image(dtype: Any, large: bool) -> Any:
    return _uniform(dtype, *((32, 256, 56, 56) if large else (1, 4, 4, 4)))


def _integers(dtype: Any, low: int, high: int, count: int) -> Any:
    return np.random.default_rng(count).integers(low, high, count, dtype)


def _boxes(dtype: Any, large: bool) -> Any:
    boxes = _uniform(np.float32, 2**21 if large else 16, 4) * 100
    boxes[:, 2:] += boxes[:, :2]
    return boxes.astype(dtype)


def _encode(module: Any, p: Any, g: Any) -> Any:
    size = p[:, 2:] - p[:, :2] + 1
    shift = ((g[:, :2] - p[:, :2]) + (g[:, 2:] - p[:, 2:])) / 2 / size
    return module.concatenate([shift, module.log((g[:, 2:] - g[:, :2] + 1) / size)], 1)


def _gather(name: str, axis: int, count: int) -> _Workload:
    def inputs(dtype: Any, large: bool) -> list[Any]:
        data = _uniform(dtype, *((50257, 768) if large else (8, 8)))
        return [data, _integers(np.int64, 0, data.shape[axis], count if large else 8)]

    return _Workload(
        "gather",
        f"gather {name}",
        ("f32", "f16"),
        inputs,
        lambda data, indices, out=None: tw.gather(data, indices, axis, out=out),
        lambda data, indices: torch.index_select(data, axis, indices),
        lambda data, indices: data.take(indices, axis),
        # The chosen columns touch every cache line of the data.
        lambda data, indices: data.nbytes if axis else data[0].nbytes * len(indices),
    )


def _reduction(kind: str, name: str) -> _Workload:
    axes, ours = _AXES[name], getattr(tw, f"reduce_{kind}")
    theirs, method = torch.amax if kind == "max" else torch.mean, getattr(np.ndarray, kind)
    return _Workload(
        f"reduce_{kind}",
        f"{kind} {name}",
        ("f32", "f16"),
        lambda *how: [_image(*how)],
        lambda x, out=None: ours(x, axes, out=out),
        lambda x: theirs(x, axes),
        lambda x: method(x, axes),
    )


def _workloads() -> Iterator[_Workload]:
    floats, integers = ("f32", "f16"), ("i32", "i64")
    table = np.array([0, 2, 3, 1])
    tables = {dtype: torch.tensor(table, dtype=dtype) for dtype in (torch.int32, torch.int64)}
    yield _Workload(
        "clip",
        "clip",
        floats,
        lambda *how: [_image(*how)],
        lambda x, out=None: tw.clip(x, 0.25, 0.75, out=out),
        lambda x: x.clamp(0.25, 0.75),
        lambda x: x.clip(0.25, 0.75),
    )
    yield _Workload(
        "where",
        "where",
        floats,
        lambda dtype, large: [
            _image(np.float32, large) < 0.5,
            _image(dtype, large),
            _image(dtype, large),
        ],
        tw.where,
        torch.where,
        np.where,
    )
    yield from (_reduction(kind, name) for kind in ("max", "mean") for name in _AXES)
    yield _gather("rows", 0, 16384)
    yield _gather("columns", 1, 512)
    yield _Workload(
        "bounding_box_encode",
        "boxes",
        floats,
        lambda *how: [_boxes(*how), _boxes(*how)],
        tw.bounding_box_encode,
        functools.partial(_encode, torch),
        functools.partial(_encode, np),
    )
    yield _Workload(
        "data_format_dim_map",
        "dim map",
        integers,
        lambda dtype, large: [_integers(dtype, -4, 4, 2**24 if large else 64)],
        tw.data_format_dim_map,
        lambda x: tables[x.dtype][x],
        lambda x: tables[torch.int32 if x.itemsize == 4 else torch.int64].numpy().take(x),
        lambda x: 2 * x.nbytes,  # once to check it
    )
    yield _Workload(
        "coordinates_1d_to_2d",
        "coordinates",
        integers,
        lambda dtype, large: [
            _integers(dtype, 0, 2**30, 2**24 if large else 64),
            np.array([1, 1, 1080, _WIDTH], dtype),
        ],
        tw.coordinates_1d_to_2d,
        lambda x, _: (x // _WIDTH, x % _WIDTH, torch.full_like(x, _WIDTH)),
        lambda x, _: (*np.divmod(x, _WIDTH), np.full_like(x, _WIDTH)),
    )


def cases() -> Iterator[Case]:
    for large in (True, False):
        for work in _workloads():
            for dtype in work.types:
                prepare = functools.partial(_prepare, work, _TYPES[dtype], large)
                yield Case(
                    work.operator,
                    work.name,
                    work.name.split()[0],
                    dtype,
                    32 if large else 1,
                    0,
                    0,
                    prepare,
                )


def _parts(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _prepare(work: _Workload, dtype: Any, large: bool) -> Calls:
    torch.manual_seed(0)
    arrays = work.inputs(dtype, large)
    tensors = [torch.from_numpy(array) for array in arrays]
    out = work.ours(*arrays)
    golden = work.torch(*(t.double() if t.is_floating_point() else t for t in tensors))
    for actual, expected in zip(_parts(out), _parts(golden), strict=True):
        if work.operator in ("reduce_mean", "bounding_box_encode"):
            right = tw.precision.compare(actual, expected, 1).passed
        else:
            right = torch.equal(torch.from_numpy(actual).to(expected.dtype), expected)
        if not right:
            raise RuntimeError(f"{work.name} gave a wrong result")
    if not large:
        return {
            "tilework array call": functools.partial(work.ours, *arrays),
            "numpy call": functools.partial(work.numpy, *arrays),
            "tilework tensor call": functools.partial(work.ours, *tensors),
            "torch call": functools.partial(work.torch, *tensors),
        }
    reduces = work.operator.startswith("reduce")
    return {
        **({"read": machine.reading(work.read(*arrays))} if reduces else {}),
        "tilework": functools.partial(work.ours, *tensors),
        "torch": functools.partial(work.torch, *tensors),
        "numpy": functools.partial(work.numpy, *arrays),
        "tilework out=": functools.partial(work.ours, *arrays, out=out),
        **machine.copies(work.read(*arrays) + sum(part.nbytes for part in _parts(out))),
    }
