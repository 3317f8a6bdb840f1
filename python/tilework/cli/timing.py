"""Times a call for the commands."""

import statistics
import time
from collections.abc import Callable


def median_seconds(call: Callable[[], object], duration: float) -> float:
    """Over the later half of the calls that fill `duration`, of which there are at least three."""
    deadline = time.perf_counter() + duration
    times: list[float] = []
    while (start := time.perf_counter()) < deadline or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 2 :])
