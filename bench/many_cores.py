"""Estimates each network's speed-up on more cores than there are.

A session is planned for so many threads, and run on one. Each node then counts for its serial part,
the busiest thread's share of the rest, and a fixed time for each join. The bound has no such time.
Memory and caches are taken to keep up, which flatters the largest counts.
"""

import argparse
import math
import multiprocessing
import statistics

import numpy as np

import tilework as tw
import tilework.onnx
from bench import networks

JOIN_SECONDS = 2e-6
COUNTS = 16, 64


def _span(node: tw.NodeTime, threads: int) -> float:
    pieces = node.branches or (node.pieces / node.joins if node.joins else 1)
    shared = node.seconds - node.serial_seconds
    return node.serial_seconds + shared * math.ceil(pieces / threads) / pieces


def _total(runs: list[list[tw.NodeTime]], threads: int) -> float:
    """Of each node's median: one interruption of a serial node would outweigh many others."""
    nodes = zip(*runs, strict=True)
    return sum(statistics.median(_span(each, threads) for each in node) for node in nodes)


def _print_row(name: str, rounds: int) -> None:
    path = networks.exported(name)
    inputs = dict(np.load(path.with_name("inputs.npz")))
    sessions = {count: tilework.onnx.load(path, threads=count) for count in (1, *COUNTS)}
    for session in sessions.values():
        session.run(inputs)

    def measure() -> None:
        turns = [[session.profile(inputs) for session in sessions.values()] for _ in range(rounds)]
        alone, cells = _total([turn[0] for turn in turns], 1), []
        for column, count in enumerate(COUNTS, 1):
            span = _total([turn[column] for turn in turns], count)
            waits = JOIN_SECONDS * sum(node.joins for node in turns[0][column])
            cells += [f"{alone / span:.1f}", f"{alone / (span + waits):.1f}"]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)

    # A forked child keeps the plans, and has one thread.
    child = multiprocessing.get_context("fork").Process(target=measure)
    child.start()
    child.join()
    if child.exitcode != 0:
        raise RuntimeError(f"profiling {name} failed")


def main() -> None:
    names = [name for names in networks.NETWORKS.values() for name in names]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=names, help=f"of {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Network | Bound at 16 | Estimate | Bound at 64 | Estimate |\n" + "| --- " * 5 + "|")
    for name in arguments.models:
        _print_row(name, arguments.rounds)


if __name__ == "__main__":
    main()
