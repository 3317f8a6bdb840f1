"""How operators run in this process."""

from tilework import _native


def set_num_threads(n: int) -> None:
    """Sets the CPU thread count; 0 goes back to following OpenMP (`OMP_NUM_THREADS`)."""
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
