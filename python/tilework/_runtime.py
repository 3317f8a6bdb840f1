"""How operators run in this process."""

import re

from tilework import _native
from tilework._typing import Array

CPU = -1  # as the native module numbers devices


def set_num_threads(n: int) -> None:
    """Sets the CPU thread count.

    0 goes back to the default: `OMP_NUM_THREADS`, or else the physical cores that the affinity mask
    and the cgroup's CPU quota allow.
    """
    _native.set_num_threads(n)


def get_num_threads() -> int:
    """The CPU thread count. It is 1 in a forked child."""
    return _native.get_num_threads()


def instruction_set() -> str:
    """The instruction set of the CPU kernels, as `TILEWORK_MAX_ISA` spells it."""
    return _native.instruction_set()


def last_plan() -> str | None:
    """One line on how the calling thread's latest operator ran, or None before the first."""
    return _native.last_plan()


def devices() -> dict[str, str]:
    """The devices that operators can run on, with their names: `{"cpu": "CPU", "cuda:0": ...}`."""
    gpus = {f"cuda:{i}": _native.device_name(i) for i in range(_native.gpu_count()) if serves(i)}
    return {"cpu": _native.device_name(CPU), **gpus}


def synchronize(array: Array) -> None:
    """Waits for the current stream of the array's device and framework.

    Raises the first bad value that a call there has found without checking.
    """
    _native.synchronize(array)


def serves(gpu: int) -> bool:
    try:
        _native.device_name(gpu)
    except ValueError:
        return False
    return True


def open_device(device: object) -> int:
    """The number of "cpu", "cuda" or "cuda:N", which must be usable."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,6}))?", str(device))
    if match is None:
        raise ValueError(
            f"Session: device is {device!r}, for which this library has no back end; "
            "expected 'cpu', 'cuda' or 'cuda:N'"
        )
    number = CPU if match[0] == "cpu" else int(match[1] or 0)
    _native.open_device(number)
    return number
