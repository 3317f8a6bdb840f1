"""`tilework demo`: each operator once, with its plan, its precision and its speed."""

import statistics
import time
from collections.abc import Callable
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
    return 0 if all(passed) else 1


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
    seconds = _median_seconds(lambda: conv(x))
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


def _median_seconds(call: Callable[[], object]) -> float:
    # Long enough to outlast the spinning of the threads that NumPy used for the check.
    deadline = time.perf_counter() + 0.3
    times: list[float] = []
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 2 :])
