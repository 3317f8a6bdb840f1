"""`tilework demo`: each operator once, with its plan, its precision and its speed."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from rich.console import Console

import tilework as tw


def run() -> int:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    console.print(
        f"Tilework {tw.__version__}, {tw.instruction_set()}, threads: {tw.get_num_threads()}",
        style="bold",
    )
    console.print("\nConv2D: x [1, 64, 56, 56], filter [128, 64, 3, 3], bias, pads 1", style="bold")
    passed = [
        _convolution(console, dtype) for dtype in (np.float32, np.float16, ml_dtypes.bfloat16)
    ]
    console.print("\nThe other operators, checked against NumPy", style="bold")
    passed += [_other(console, *entry) for entry in _others()]
    return 0 if all(passed) else 1


def _others() -> Iterator[tuple[str, Callable[[], Any], Any]]:
    """A title, a call, and its exact or float64 result."""
    random = np.random.default_rng(0)
    x = random.random((256, 56, 56), np.float32)
    mask, rows = x < 0.5, random.integers(-256, 256, 256)
    yield "Clip", lambda: tw.clip(x, 0.25, 0.75), x.clip(0.25, 0.75)
    yield "Where", lambda: tw.where(mask, x, 0), np.where(mask, x, np.float32(0))
    yield "OnesLike", lambda: tw.ones_like(x), np.ones_like(x)
    yield "Gather", lambda: tw.gather(x, rows), x[rows]
    yield "ReduceMax", lambda: tw.reduce_max(x, 0), x.max(0)
    yield "ReduceMin", lambda: tw.reduce_min(x, 2), x.min(2)
    yield "ReduceMean", lambda: tw.reduce_mean(x, (1, 2)), x.mean((1, 2), np.float64)
    yield "ReduceSum", lambda: tw.reduce_sum(x, 1), x.sum(1, np.float64)

    anchors = np.tile(np.array([2, 2, 2, 3], np.float32), (100_000, 1))
    truths = np.tile(np.array([1, 2, 1, 4], np.float32), (100_000, 1))
    deltas = np.tile([-1, 0.25, 0, np.log(1.5)], (100_000, 1))
    yield "BoundingBoxEncode", lambda: tw.bounding_box_encode(anchors, truths), deltas
    axes, flat = random.integers(-4, 4, 100_000), np.arange(100_000)
    yield "DataFormatDimMap", lambda: tw.data_format_dim_map(axes), np.array([0, 2, 3, 1])[axes]
    places = (*np.divmod(flat, 400), np.full_like(flat, 400))
    yield "Coordinates1DTo2D", lambda: tw.coordinates_1d_to_2d(flat, (1, 1, 250, 400)), places


def _other(console: Console, title: str, call: Callable[[], Any], golden: Any) -> bool:
    result, golden = np.asarray(call()), np.asarray(golden)
    if result.dtype == golden.dtype:
        passed, verdict = np.array_equal(result, golden), "exact"
    else:
        report = tw.precision.compare(result, golden)
        passed, verdict = report.passed, f"strict MARE {report.mare:.1e}"
    microseconds = _median_seconds(call, 0.05) * 1e6
    line = f"  {title:18}{microseconds:6.0f} us  {verdict if passed else 'FAILED'}"
    console.print(line, style="green" if passed else "red")
    console.print(f"{'':11}{tw.last_plan()}", style="dim")
    return passed


def _convolution(console: Console, dtype: Any) -> bool:
    random = np.random.default_rng(0)
    x, filter, bias = (
        random.standard_normal(shape).astype(dtype)
        for shape in ((1, 64, 56, 56), (128, 64, 3, 3), (128,))
    )
    conv = tw.Conv2d(filter, bias, pads=1)
    y = conv(x)
    exact = [array.astype(np.float64) for array in (x, filter, bias)]
    report = tw.precision.compare(y, _golden(*exact), _golden(*map(np.abs, exact)))
    seconds = _median_seconds(lambda: conv(x), 0.3)  # outlasts the spinning of NumPy's threads
    rate = 2 * y.size * filter[0].size / seconds / 1e9
    console.print(f"  {y.dtype.name:9}{seconds * 1e3:.2f} ms, {rate:.0f} GFLOP/s as direct sums")
    console.print(f"{'':11}{tw.last_plan()}", style="dim")
    console.print(f"{'':11}{report}", style="green" if report.passed else "red")
    return report.passed


def _golden(x: NDArray[Any], filter: NDArray[Any], bias: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    sums: NDArray[Any] = np.einsum("nchwij,ocij->nohw", windows, filter, optimize=True)
    sums += bias[:, None, None]
    return sums


def _median_seconds(call: Callable[[], object], duration: float) -> float:
    deadline = time.perf_counter() + duration
    times: list[float] = []
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 2 :])
