"""The benchmark on the CPU."""

from bench import accelerated, conv2d, machine, memory, networks, other_networks, runner, timing

SUITES = [conv2d, other_networks, memory, networks, accelerated]
runner.main("bench", SUITES, machine.measure, timing.alternate)
