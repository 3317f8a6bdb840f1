"""`tilework demo`: the main operators once each, timed and checked against NumPy."""

import argparse
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from rich import box
from rich.console import Console
from rich.table import Column, Table

import tilework as tw
from tilework.cli.timing import median_seconds


@dataclass(frozen=True)
class _Case:
    operator: str
    problem: str
    call: Callable[[], Any]
    golden: Any  # exact, or in float64
    scale: NDArray[Any] | None = None  # the sum of the terms' magnitudes, where they may cancel
    operations: int = 0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="add each plan and measured error")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    if options.threads is not None:
        tw.set_num_threads(options.threads)
    console = Console(highlight=False, markup=False)
    console.print(
        f"Tilework {tw.__version__}, {tw.instruction_set()}, threads: {tw.get_num_threads()}",
        style="bold",
    )
    numbers = (Column(title, justify="right") for title in ("ms", "GFLOP/s"))
    table = Table("Operator", "Problem", *numbers, "Check", box=box.SIMPLE_HEAD, pad_edge=False)
    details, failures = [], 0
    for case in (*_products(), *_others()):
        passed, errors = _check(case)
        # The longer time outlasts the spinning of NumPy's threads.
        seconds = median_seconds(case.call, 0.3 if case.operations else 0.05)
        rate = f"{case.operations / seconds / 1e9:.0f}" if case.operations else ""
        verdict, style = ("ok", None) if passed else ("FAILED", "red")
        table.add_row(
            case.operator, case.problem, f"{seconds * 1e3:.2f}", rate, verdict, style=style
        )
        details.append(f"{case.operator}, {case.problem}\n  {tw.last_plan()}\n  {errors}")
        failures += not passed
    console.print(table)
    if options.verbose:
        console.print(*details, "", sep="\n", soft_wrap=True)
    console.print(
        f"{failures} results are WRONG." if failures else "Every result agrees with NumPy.",
        "Try your own model: tilework bench MODEL.onnx",
        sep="\n",
    )
    return 1 if failures else 0


def _check(case: _Case) -> tuple[bool, str]:
    result, golden = np.asarray(case.call()), np.asarray(case.golden)
    if result.dtype == golden.dtype:
        is_exact = np.array_equal(result, golden)
        return is_exact, "exact" if is_exact else "not exact"
    report = tw.precision.compare(result, golden, case.scale)
    return report.passed, str(report)


def _products() -> Iterator[_Case]:
    random = np.random.default_rng(0)
    shapes = (1, 64, 56, 56), (128, 64, 3, 3), (128,)
    for dtype in (np.float32, np.float16, ml_dtypes.bfloat16):
        x, filter, bias = (random.standard_normal(shape).astype(dtype) for shape in shapes)
        exact = [array.astype(np.float64) for array in (x, filter, bias)]
        golden, scale = _convolve(*exact), _convolve(*map(np.abs, exact))
        call = functools.partial(tw.Conv2d(filter, bias, pads=1), x)
        problem = f"3x3, 64 to 128, 56x56, {x.dtype.name}"
        yield _Case("Conv2D", problem, call, golden, scale, 2 * golden.size * filter[0].size)

    rows, weight = (random.standard_normal((n, 768), np.float32) for n in (128, 768))
    golden, scale = (f(rows) @ f(weight.T.astype(np.float64)) for f in (np.positive, np.abs))
    call = functools.partial(tw.Linear(weight), rows)
    yield _Case("MatMul", "128x768 by 768x768", call, golden, scale, 2 * golden.size * 768)


def _convolve(x: NDArray[Any], filter: NDArray[Any], bias: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    sums: NDArray[Any] = np.einsum("nchwij,ocij->nohw", windows, filter, optimize=True)
    sums += bias[:, None, None]
    return sums


def _others() -> Iterator[_Case]:
    random = np.random.default_rng(0)
    x = random.random((256, 56, 56), np.float32)
    mask, rows = x < 0.5, random.integers(-256, 256, 256)
    for operator, call, golden in (
        ("Clip", lambda: tw.clip(x, 0.25, 0.75), x.clip(0.25, 0.75)),
        ("Where", lambda: tw.where(mask, x, 0), np.where(mask, x, np.float32(0))),
        ("OnesLike", lambda: tw.ones_like(x), np.ones_like(x)),
        ("Gather", lambda: tw.gather(x, rows), x[rows]),
        ("ReduceMax", lambda: tw.reduce_max(x, 0), x.max(0)),
        ("ReduceMin", lambda: tw.reduce_min(x, 2), x.min(2)),
        ("ReduceMean", lambda: tw.reduce_mean(x, (1, 2)), x.mean((1, 2), np.float64)),
        ("ReduceSum", lambda: tw.reduce_sum(x, 1), x.sum(1, np.float64)),
    ):
        yield _Case(operator, "256x56x56", call, golden)

    count = 100_000
    anchors = np.tile(np.array([2, 2, 2, 3], np.float32), (count, 1))
    truths = np.tile(np.array([1, 2, 1, 4], np.float32), (count, 1))
    deltas = np.tile([-1, 0.25, 0, np.log(1.5)], (count, 1))
    yield _Case(
        "BoundingBoxEncode",
        f"{count:,} boxes",
        lambda: tw.bounding_box_encode(anchors, truths),
        deltas,
    )
    axes, flat = random.integers(-4, 4, count), np.arange(count)
    mapped = np.array([0, 2, 3, 1])[axes]
    yield _Case("DataFormatDimMap", f"{count:,} axes", lambda: tw.data_format_dim_map(axes), mapped)
    places = (*np.divmod(flat, 400), np.full_like(flat, 400))
    yield _Case(
        "Coordinates1DTo2D",
        f"{count:,} indices",
        lambda: tw.coordinates_1d_to_2d(flat, (1, 1, 250, 400)),
        places,
    )
