"""Times calls against each other."""

import gc
import statistics
import time
from collections.abc import Callable

from bench.case import Calls

_PATIENCE = 1.0  # a call gets no more rounds once it has used this long


def alternate(calls: Calls, rounds: int, length: float = 0.02) -> dict[str, float]:
    """The median seconds of each call, over rounds of `length` seconds in which they take turns."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    gc.disable()
    try:
        for _ in range(rounds):
            for name, call in calls.items():
                if sum(samples[name]) < _PATIENCE:
                    _await_quiet()
                    samples[name].append(_round(call, length))
    finally:
        gc.enable()
    return {name: statistics.median(times) for name, times in samples.items()}


def alternate_models(calls: Calls, rounds: int) -> dict[str, float]:
    """An idle virtual core can take 30 ms to come back, which is several runs of a small model."""
    return alternate(calls, rounds, 0.15)


def first_call_extra(call: Callable[[], object]) -> float:
    """The seconds by which the first call exceeds the median of the next five."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times[0] - statistics.median(times[1:])


def _await_quiet() -> None:
    """Waits for the previous call's threads to stop spinning, unless they never do."""
    nap = 0.005
    for _ in range(60):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def _round(call: Callable[[], object], length: float) -> float:
    def seconds(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    # The first call wakes the threads and fills the caches, which a slow call does not notice.
    if (first := seconds(1)) > 0.2:
        return first
    deadline = time.perf_counter() + length
    times = [seconds(1)]
    while time.perf_counter() < deadline:
        times.append(seconds(max(1, int(1e-4 / times[-1]))))
    return statistics.median(times)
