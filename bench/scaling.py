"""Time and memory at ten times the size: `python -m bench.scaling`. In proportion, both read 10.

The smaller tensors already exceed the caches. Each size runs in a process of its own, whose
peak memory beyond that at its start is counted.
"""

import functools
import multiprocessing
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tilework as tw

Work = Callable[[], object]


def _floats(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32)


def _conv2d(filter: tuple[int, ...], rows: bool, n: int) -> Work:
    x = _floats(1, 64, 896 * n, 224) if rows else _floats(64 * n, 64, 56, 56)
    return functools.partial(tw.conv2d, x, _floats(*filter), pads="same", groups=64 // filter[1])


def _on_rows(function: Callable[[Any], object], n: int) -> Work:
    return functools.partial(function, _floats(n << 22, 4))


def _on_integers(function: Callable[[Any], object], n: int) -> Work:
    return functools.partial(function, np.random.default_rng(0).integers(0, 4, n << 24, np.int32))


def _graph(grow: Callable[[tw.Graph, tw.Value, int], tw.Value], n: int) -> Work:
    def build_and_run() -> object:
        graph = tw.Graph()
        y = graph.input("x", "float32", [None, 4, 2, 2])
        for i in range(10_000 * n):
            y = grow(graph, y, i)
        graph.output("y", y)
        return tw.Session(graph).run({"x": _floats(1, 4, 2, 2)})

    return build_and_run


def _fused(graph: tw.Graph, y: tw.Value, i: int) -> tw.Value:
    if i % 2:
        return graph.add("Clip", src=y, min=0)
    return graph.add("Conv2D", x=y, filter=np.full((4, 4, 1, 1), 0.25, np.float32))


def _tapped(graph: tw.Graph, y: tw.Value, i: int) -> tw.Value:
    graph.output(f"y{i}", y)
    return graph.add("Sigmoid", x=y)


def _folded(graph: tw.Graph, y: tw.Value, i: int) -> tw.Value:
    return graph.add("Sigmoid", x=y if i else np.float32([0]))


_P = functools.partial
CASES: dict[str, Callable[[int], Work]] = {
    "Conv2D 3x3, batch": _P(_conv2d, (64, 64, 3, 3), False),
    "Conv2D 3x3, rows": _P(_conv2d, (64, 64, 3, 3), True),
    "Conv2D 1x1, rows": _P(_conv2d, (64, 64, 1, 1), True),
    "Conv2D depthwise, rows": _P(_conv2d, (64, 1, 3, 3), True),
    "Clip": _P(_on_rows, lambda x: tw.clip(x, 0.5)),
    "Where": _P(_on_rows, lambda x: tw.where([True, False, False, True], x, 0)),
    "OnesLike": _P(_on_rows, tw.ones_like),
    "ReduceMax, short rows": _P(_on_rows, lambda x: tw.reduce_max(x, 1)),
    "ReduceMean, long columns": _P(_on_rows, lambda x: tw.reduce_mean(x, 0)),
    "BoundingBoxEncode": _P(_on_rows, lambda x: tw.bounding_box_encode(x, x)),
    "Gather": _P(_on_integers, lambda i: tw.gather(i, i)),
    "DataFormatDimMap": _P(_on_integers, tw.data_format_dim_map),
    "Coordinates1DTo2D": _P(_on_integers, lambda i: tw.coordinates_1d_to_2d(i, [1, 1, 1, 3])),
    "10,000 nodes that fuse": _P(_graph, _fused),
    "10,000 nodes, each an output": _P(_graph, _tapped),
    "10,000 nodes that fold": _P(_graph, _folded),
}


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measure(name: str, n: int) -> tuple[float, int]:
    before, work, times = _peak_bytes(), CASES[name](n), []
    while len(times) < 3 or (len(times) < 9 and sum(times) < 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), _peak_bytes() - before


def main() -> None:
    print(f"{'':30}{'ms':>8}{'MB':>8}{'time x':>9}{'memory x':>10}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in CASES:
            (seconds, size), (more_seconds, more) = (
                pool.apply(_measure, (name, n)) for n in (1, 10)
            )
            ratios = f"{more_seconds / seconds:9.1f}{more / size:10.1f}"
            print(f"{name:30}{seconds * 1e3:8.1f}{size / 1e6:8.0f}{ratios}")


if __name__ == "__main__":
    main()
