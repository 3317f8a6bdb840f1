"""The workloads of the operators that are bound by memory, on any device."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

import tilework as tw
from bench.case import Calls, Case

TYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i64": np.int64}
_AXES = {"2+3": (2, 3), "1": (1,), "3": (3,), "0+2+3": (0, 2, 3), "all": (0, 1, 2, 3)}
_WIDTH = 1920


@dataclass(frozen=True)
class Workload:
    operator: str
    name: str
    types: tuple[str, str]
    inputs: Callable[[Any, bool], list[Any]]  # of a type, large or small
    ours: Callable[..., Any]
    torch: Callable[..., Any]
    numpy: Callable[..., Any]
    read: Callable[..., int] = lambda *inputs: sum(array.nbytes for array in inputs)

    def case(self, dtype: str, batch: int, prepare: Callable[[], Calls]) -> Case:
        return Case(self.operator, self.name, self.name.split()[0], dtype, batch, 0, 0, prepare)

    def check(self, out: Any, tensors: list[Any]) -> None:
        golden = self.torch(*(t.double() if t.is_floating_point() else t for t in tensors))
        for actual, expected in zip(parts(out), parts(golden), strict=True):
            if self.operator in ("reduce_mean", "bounding_box_encode"):
                right = tw.precision.compare(actual, expected, 1).passed
            else:
                right = torch.equal(torch.as_tensor(actual).to(expected.dtype), expected)
            if not right:
                raise RuntimeError(f"{self.name} gave a wrong result")


def parts(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


@functools.cache
def _table(dtype: Any, device: Any) -> Any:
    return torch.tensor([0, 2, 3, 1], dtype=dtype, device=device)


def _uniform(dtype: Any, *shape: int) -> Any:
    seed = int(torch.randint(1 << 30, ()))
    return np.random.default_rng(seed).random(shape, np.float32).astype(dtype)


def _image(batch: int, dtype: Any, large: bool) -> Any:
    return _uniform(dtype, *((batch, 256, 56, 56) if large else (1, 4, 4, 4)))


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


def _gather(name: str, axis: int, count: int) -> Workload:
    def inputs(dtype: Any, large: bool) -> list[Any]:
        data = _uniform(dtype, *((50257, 768) if large else (8, 8)))
        return [data, _integers(np.int64, 0, data.shape[axis], count if large else 8)]

    return Workload(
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


def _reduction(batch: int, kind: str, name: str) -> Workload:
    axes, ours = _AXES[name], getattr(tw, f"reduce_{kind}")
    theirs, method = torch.amax if kind == "max" else torch.mean, getattr(np.ndarray, kind)
    return Workload(
        f"reduce_{kind}",
        f"{kind} {name}",
        ("f32", "f16"),
        lambda *how: [_image(batch, *how)],
        lambda x, out=None: ours(x, axes, out=out),
        lambda x: theirs(x, axes),
        lambda x: method(x, axes),
    )


def workloads(batch: int) -> Iterator[Workload]:
    floats, integers = ("f32", "f16"), ("i32", "i64")
    yield Workload(
        "clip",
        "clip",
        floats,
        lambda *how: [_image(batch, *how)],
        lambda x, out=None: tw.clip(x, 0.25, 0.75, out=out),
        lambda x: x.clamp(0.25, 0.75),
        lambda x: x.clip(0.25, 0.75),
    )
    yield Workload(
        "where",
        "where",
        floats,
        lambda dtype, large: [
            _image(batch, np.float32, large) < 0.5,
            _image(batch, dtype, large),
            _image(batch, dtype, large),
        ],
        tw.where,
        torch.where,
        np.where,
    )
    yield from (_reduction(batch, kind, name) for kind in ("max", "mean") for name in _AXES)
    yield _gather("rows", 0, 16384)
    yield _gather("columns", 1, 512)
    yield Workload(
        "bounding_box_encode",
        "boxes",
        floats,
        lambda *how: [_boxes(*how), _boxes(*how)],
        tw.bounding_box_encode,
        functools.partial(_encode, torch),
        functools.partial(_encode, np),
    )
    yield Workload(
        "data_format_dim_map",
        "dim map",
        integers,
        lambda dtype, large: [_integers(dtype, -4, 4, 2**24 if large else 64)],
        tw.data_format_dim_map,
        lambda x: _table(x.dtype, x.device)[x],
        lambda x: _table(torch.int32 if x.itemsize == 4 else torch.int64, "cpu").numpy().take(x),
    )
    yield Workload(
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
