"""The operators that are bound by memory, against PyTorch."""

import functools
from collections.abc import Iterator

import torch

from bench.case import Calls, Case, Measure
from bench.memory_workloads import TYPES, Workload, parts, workloads

MEASURES = [
    Measure("Tilework over PyTorch", ("torch",), ("tilework",)),
    Measure("Share of the streaming rate", ("stream",), ("tilework",)),
]


def cases() -> Iterator[Case]:
    for work in workloads(batch=64):
        for dtype in work.types:
            yield work.case(dtype, 64, functools.partial(_prepare, work, dtype))


def _prepare(work: Workload, dtype: str) -> Calls:
    torch.manual_seed(0)
    arrays = work.inputs(TYPES[dtype], True)
    tensors = [torch.from_numpy(array).cuda() for array in arrays]
    out = work.ours(*tensors)
    work.check(out, tensors)
    traffic = work.read(*arrays) + sum(part.nbytes for part in parts(out))
    return {
        "tilework": functools.partial(work.ours, *tensors),
        "torch": functools.partial(work.torch, *tensors),
        "stream": torch.randn(traffic // 8, device="cuda").neg,
    }
