"""The machine that the benchmark runs on, and its measured limits."""

import ctypes
import functools
import importlib.metadata
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tilework as tw
from bench.case import Case
from bench.timing import alternate

COPIES = ("copy", "non-temporal copy")


@dataclass(frozen=True)
class Machine:
    processor: str
    instruction_set: str
    threads: int
    versions: dict[str, str]
    peak: dict[str, float]  # operations a second, by type
    streaming: float  # bytes a second, read and written, of the faster kind of copy

    def floor(self, case: Case) -> float:
        peak = self.peak.get(case.dtype, self.peak["f32"])
        return max(case.operations / peak, case.bytes / self.streaming)


def measure(rounds: int) -> Machine:
    steps, size = ctypes.c_int64(1_000_000), 1 << 27
    spins = {"f32": _probe().multiply_add, "bf16": _probe().bf16_dot}
    calls = {name: functools.partial(spin, steps) for name, spin in spins.items()}
    seconds = alternate({**calls, **copies(2 * size)}, rounds)
    packages = ("tilework", "torch", "numpy", "onnxruntime", "openvino", "ncnn")
    return Machine(
        _processor(),
        tw.instruction_set(),
        tw.get_num_threads(),
        {name: importlib.metadata.version(name) for name in packages},
        {name: call() / seconds[name] for name, call in calls.items()},
        2 * size / min(seconds[name] for name in COPIES),
    )


def copies(traffic: int) -> dict[str, Callable[[], object]]:
    """Both kinds of copy, each reading and writing `traffic` bytes in all."""
    size = ctypes.c_int64(traffic // 2)
    arguments = _memory(size.value), _memory(size.value), size
    return {name: functools.partial(_probe().copy, *arguments, i) for i, name in enumerate(COPIES)}


def reading(traffic: int) -> Callable[[], object]:
    """A pass that only reads. Few cores may read much more slowly than they copy."""
    return functools.partial(_probe().read_all, _memory(traffic), ctypes.c_int64(traffic))


def _memory(size: int) -> ctypes.c_void_p:
    array = np.ones(size + 64, np.uint8)
    return array[-array.ctypes.data % 64 :].ctypes.data_as(ctypes.c_void_p)


@functools.cache
def _probe() -> ctypes.CDLL:
    flags = [
        "-std=c++20",
        "-O2",
        "-march=native",
        "-ffp-contract=fast",
        "-fopenmp",
        "-shared",
        "-fPIC",
    ]
    source = Path(__file__).with_name("probe.cpp")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "probe.so"
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        subprocess.run([*compiler, *flags, source, "-o", library], check=True)
        probe = ctypes.CDLL(str(library))
    probe.multiply_add.restype = probe.bf16_dot.restype = ctypes.c_double
    return probe


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    if "model name" not in facts:
        return platform.machine()
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"
