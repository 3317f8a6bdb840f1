"""The suite of operators that are bound by memory."""

import functools
from collections.abc import Iterator
from typing import Any

import torch

from bench import machine
from bench.case import Calls, Case, Measure
from bench.memory_workloads import TYPES, Workload, parts, workloads

MEASURES = [
    Measure("Tilework over PyTorch", ("torch",), ("tilework",)),
    Measure("Tilework over the faster of PyTorch and NumPy", ("torch", "numpy"), ("tilework",)),
    Measure("Share of the streaming rate, with out=", machine.COPIES, ("tilework out=",)),
    Measure("Share of the rate of reading alone, with out=", ("read",), ("tilework out=",)),
    Measure("64 elements, Tilework over PyTorch", ("torch call",), ("tilework tensor call",)),
    Measure("64 elements, Tilework over NumPy", ("numpy call",), ("tilework array call",)),
]


def cases() -> Iterator[Case]:
    for large in (True, False):
        for work in workloads(batch=32):
            for dtype in work.types:
                prepare = functools.partial(_prepare, work, TYPES[dtype], large)
                yield work.case(dtype, 32 if large else 1, prepare)


def _prepare(work: Workload, dtype: Any, large: bool) -> Calls:
    torch.manual_seed(0)
    arrays = work.inputs(dtype, large)
    tensors = [torch.from_numpy(array) for array in arrays]
    out = work.ours(*arrays)
    work.check(out, tensors)
    if not large:
        return {
            "tilework array call": functools.partial(work.ours, *arrays),
            "numpy call": functools.partial(work.numpy, *arrays),
            "tilework tensor call": functools.partial(work.ours, *tensors),
            "torch call": functools.partial(work.torch, *tensors),
        }
    # The CPU checks the axes in a pass of its own.
    read = work.read(*arrays) * (2 if work.operator == "data_format_dim_map" else 1)
    reduces = work.operator.startswith("reduce")
    return {
        **({"read": machine.reading(read)} if reduces else {}),
        "tilework": functools.partial(work.ours, *tensors),
        "torch": functools.partial(work.torch, *tensors),
        "numpy": functools.partial(work.numpy, *arrays),
        "tilework out=": functools.partial(work.ours, *arrays, out=out),
        **machine.copies(read + sum(part.nbytes for part in parts(out))),
    }
