"""The tables of `tilework run --profile`."""

import statistics
import timeit
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import tilework as tw
from tilework.cli.model import Arrays, shown

_RUNS = 5


class _Row(NamedTuple):
    seconds: float
    floor: float
    op: str
    rest: str


def _measure_rates() -> tuple[float, float]:
    """Operations a second of a product that fits the cache, and bytes a second of a long copy."""
    matrix, long = np.ones((512, 512), np.float32), np.ones(1 << 25, np.float32)
    layer, copy = tw.Linear(matrix), np.empty_like(long)
    product = min(timeit.repeat(lambda: layer(matrix), number=1, repeat=20))
    clip = min(timeit.repeat(lambda: tw.clip(long, 0, 1, out=copy), number=1, repeat=3))
    return 2 * 512**3 / product, 2 * long.nbytes / clip


def _print(rows: list[_Row], heading: str) -> None:
    total = sum(row.seconds for row in rows) or 1
    print(f"\n{'us':>10} {'share':>6} {'floor':>10}  {'operator':21} {heading}")
    for seconds, floor, op, rest in sorted(rows, key=lambda row: row.floor - row.seconds):
        print(f"{seconds * 1e6:10.1f} {seconds / total:6.1%} {floor * 1e6:10.1f}  {op:21} {rest}")


def show(session: tw.Session, inputs: Arrays, *, floors: bool) -> None:
    """Those that lose most against their floors come first."""
    runs = [session.profile(inputs) for _ in range(_RUNS)]
    rates = _measure_rates() if floors else (np.inf, np.inf)
    width = max((len(shown(node.name)) for node in runs[0]), default=4)
    rows, by_operator = [], defaultdict(list)
    for same in zip(*runs, strict=True):
        node, seconds = same[0], statistics.median(each.seconds for each in same)
        rest = f"{shown(node.name):{width}}  {node.plan}"
        rows.append(_Row(seconds, node.floor(*rates), node.op, rest))
        by_operator[node.op].append(rows[-1])
    _print(rows, f"{'node':{width}}  plan")
    sums = [
        _Row(sum(row.seconds for row in own), sum(row.floor for row in own), op, f"{len(own):5}")
        for op, own in by_operator.items()
    ]
    _print(sums, "nodes")
    print(f"{sum(row.seconds for row in rows) * 1e6:10.1f} in all, as medians of {_RUNS} runs")
    if floors:
        floor, (peak, streaming) = sum(row.floor for row in rows), rates
        print(f"{floor * 1e6:10.1f} at {peak / 1e9:.0f} GFLOP/s and {streaming / 1e9:.0f} GB/s")
