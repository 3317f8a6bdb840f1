"""The benchmark on the CPU."""

from bench import (
    accelerated,
    contention,
    conv2d,
    detection,
    generation,
    infiniop,
    machine,
    matmul,
    memory,
    networks,
    operators,
    other_networks,
    quantised,
    runner,
    timing,
)

SUITES = [
    conv2d,
    other_networks,
    matmul,
    memory,
    infiniop,
    detection,
    operators,
    networks,
    quantised,
    generation,
    accelerated,
    contention,
]
runner.main("bench", SUITES, machine.measure, timing.alternate)
