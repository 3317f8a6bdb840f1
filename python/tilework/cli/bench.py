"""`tilework bench`: a model's speed, memory and outputs, beside ONNX Runtime's."""

import argparse
import functools
import importlib
import importlib.util
import math
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import tilework as tw
from tilework.cli import model
from tilework.cli.model import Arrays, shown, type_of
from tilework.cli.timing import median_seconds

_Run: TypeAlias = Callable[[Arrays], Arrays]


@dataclass(frozen=True)
class _Result:
    load: float  # seconds, like the next two
    first: float
    warm: float
    memory: float  # bytes by which the peak resident memory rose
    outputs: Arrays


def configure(parser: argparse.ArgumentParser) -> None:
    model.configure(parser)
    parser.add_argument(
        "--seconds", type=float, default=2, help="of warm runs, for each engine (default: 2)"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=1e-3,
        help="for a difference, as a share of the output's largest value (default: 0.001)",
    )
    parser.set_defaults(run=_bench)


def _bench(options: argparse.Namespace) -> int:
    for name in ("seconds", "tolerance"):
        if not 0 <= (value := getattr(options, name)) < math.inf:
            raise ValueError(f"--{name} is {value}; expected a finite number of at least 0")
    options.threads = options.threads or tw.get_num_threads()
    load = model.loader(options)
    inputs = model.gather_inputs(load().inputs, options)
    ours = _measure_apart("tilework", functools.partial(_tilework, load), inputs, options.seconds)
    theirs = _measure_peer(inputs, options)

    titles = (f"{title:>12}" for title in ("load", "first run", "warm run", "memory"))
    print(f"\nThreads: {options.threads:<5}{''.join(titles)}")
    for engine, result in (("Tilework", ours), ("ONNX Runtime", theirs)):
        if isinstance(result, _Result):
            times = (f"{each * 1e3:9.2f} ms" for each in (result.load, result.first, result.warm))
            print(f"{engine:14}{''.join(times)}{result.memory / 1e6:9.0f} MB")
    if isinstance(theirs, str):
        print(f"\nThere is nothing to compare with: {theirs}")
        return 0
    print(f"\nTilework runs at {theirs.warm / ours.warm:.2f} times ONNX Runtime's speed.")
    agree = [
        _compare(name, y, theirs.outputs[name], options.tolerance)
        for name, y in ours.outputs.items()
    ]
    print("The outputs agree." if all(agree) else "The outputs DIFFER.")
    return 0 if all(agree) else 1


def _measure_peer(inputs: Arrays, options: argparse.Namespace) -> _Result | str:
    """Or the reason that there is no result."""
    if importlib.util.find_spec("onnxruntime") is None:
        return "onnxruntime is not installed."
    load = functools.partial(_onnx_runtime, options.model, options.threads)
    try:
        return _measure_apart("onnxruntime", load, inputs, options.seconds)
    except Exception as error:  # its errors have no common base
        return f"ONNX Runtime failed: {shown(str(error).strip())}"


def _tilework(load: Callable[[], tw.Session]) -> _Run:
    return load().run


def _onnx_runtime(path: Path, threads: int) -> _Run:
    ort = importlib.import_module("onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def _measure_apart(
    module: str, load: Callable[[], _Run], inputs: Arrays, seconds: float
) -> _Result:
    """In a process of its own, so that neither engine's memory or threads touch the other's."""
    arrays = {name: np.array(array) for name, array in inputs.items()}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, module, load, arrays, seconds).result()


def _measure(module: str, load: Callable[[], _Run], inputs: Arrays, seconds: float) -> _Result:
    importlib.import_module(module)
    before, start = _peak_bytes(), time.perf_counter()
    run = load()
    loaded = time.perf_counter()
    outputs = run(inputs)
    first = time.perf_counter() - loaded
    warm = median_seconds(lambda: run(inputs), seconds)
    return _Result(loaded - start, first, warm, _peak_bytes() - before, outputs)


def _peak_bytes() -> int:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def _compare(name: str, ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> bool:
    """Prints a line, and tells whether they agree."""
    subject = f"output {shown(name)}: {type_of(ours)}"
    if type_of(ours) != type_of(theirs):
        print(f"{subject}, but ONNX Runtime's is {type_of(theirs)}")
        return False
    if ours.dtype.kind in "iub":
        print(f"{subject}, {np.count_nonzero(ours != theirs)} values differ")
        return np.array_equal(ours, theirs)
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    unequal = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    difference = float(np.abs(ours[unequal] - theirs[unequal]).max(initial=0))
    largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    print(f"{subject}, off by at most {difference:.2g}, with values up to {largest:.3g}")
    return difference <= tolerance * largest
