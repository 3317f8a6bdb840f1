"""Whole networks on cores that are shared: with a second process, a busy loop, or each other."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench import models
from bench.case import Calls, Case, Measure

MEASURES = [
    Measure("Two processes: requests over ONNX Runtime's", ("ORT pair",), ("Tilework pair",)),
    Measure("On one core: two threads' rate over one's", ("one thread",), ("two threads",)),
    Measure(
        "Beside a busy loop: ONNX Runtime's slowest call over ours",
        ("ORT slowest",),
        ("Tilework slowest",),
    ),
]
_SECONDS = 2


def cases() -> Iterator[Case]:
    for name in ("mobilenet_v2", "resnet50"):
        yield Case("contention", name, name, "f32", 1, 0, 0, functools.partial(_prepare, name))


def alternate(calls: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each call gives the seconds that its processes measured."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.3)  # for the previous engine's threads to stop spinning
            samples[name].append(call())
    return {name: statistics.median(times) for name, times in samples.items()}


def _start(cores: int, *arguments: object) -> subprocess.Popen[str]:
    """A server ends with its input, and so with this object."""
    mask = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", mask, sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _serve(servers: list[Any], seconds: float) -> list[list[float]]:
    for server in servers:
        print(seconds, file=server.stdin, flush=True)
    return [[*map(float, server.stdout.readline().split())] for server in servers]


def _seconds_a_request(*servers: Any) -> float:
    return 1 / sum(rate for rate, _ in _serve([*servers], _SECONDS))


def _slowest_beside_a_busy_loop(server: Any) -> float:
    with _start(2, "-c", "while True: pass") as busy:
        try:
            return _serve([server], _SECONDS)[0][1]
        finally:
            busy.kill()


def _prepare(name: str) -> Calls:
    calls: Calls = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        models.export(models.make_model(name), path, dynamo=True)

        def server(engine: str, cores: int, threads: int) -> Any:
            started = _start(cores, "-m", "bench.server", engine, path, threads)
            _serve([started], 0.1)
            return started

        for label, engine in (("Tilework", "Tilework"), ("ORT", "ONNX Runtime")):
            pair = server(engine, 2, 2), server(engine, 2, 2)
            calls[f"{label} pair"] = functools.partial(_seconds_a_request, *pair)
            calls[f"{label} slowest"] = functools.partial(_slowest_beside_a_busy_loop, pair[0])
        for label, threads in (("one thread", 1), ("two threads", 2)):
            calls[label] = functools.partial(_seconds_a_request, server("Tilework", 1, threads))
    return calls
