"""What a suite gives the benchmark, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import torch

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

Calls: TypeAlias = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Case:
    operator: str
    name: str
    kind: str
    dtype: str
    batch: int
    operations: float
    bytes: float
    prepare: Callable[[], Calls] = field(repr=False)  # checks each call's result, too


@dataclass(frozen=True)
class Result:
    case: Case
    seconds: dict[str, float]
    floor: float  # the seconds that the arithmetic or the memory traffic alone would take


@dataclass(frozen=True)
class Measure:
    """The time of the fastest of `above` over that of the fastest of `below`."""

    title: str
    above: tuple[str, ...]
    below: tuple[str, ...]

    def ratio(self, result: Result) -> float | None:
        seconds = {"floor": result.floor, **result.seconds}
        above = [seconds[name] for name in self.above if name in seconds]
        below = [seconds[name] for name in self.below if name in seconds]
        return min(above) / min(below) if above and below else None
