"""The benchmark on the CPU."""

from bench import (
    accelerated,
    contention,
    conv2d,
    machine,
    matmul,
    memory,
    networks,
    other_networks,
    runner,
    timing,
)

SUITES = [conv2d, other_networks, matmul, memory, networks, accelerated, contention]
runner.main("bench", SUITES, machine.measure, timing.alternate)
