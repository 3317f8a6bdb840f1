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


def _spans(nodes: list[tw.NodeTime], threads: int) -> tuple[float, float]:
    span = 0.0
    for node in nodes:
        pieces = node.branches or (node.pieces / node.joins if node.joins else 1)
        shared = node.seconds - node.serial_seconds
        span += node.serial_seconds + shared * math.ceil(pieces / threads) / pieces
    return span, span + JOIN_SECONDS * sum(node.joins for node in nodes)


def _print_row(name: str, rounds: int) -> None:
    path = networks.exported(name)
    inputs = dict(np.load(path.with_name("inputs.npz")))
    sessions = {count: tilework.onnx.load(path, threads=count) for count in (1, *COUNTS)}
    for session in sessions.values():
        session.run(inputs)

    def measure() -> None:
        samples = []
        for _ in range(rounds):
            runs = {count: session.profile(inputs) for count, session in sessions.items()}
            alone = sum(node.seconds for node in runs[1])
            samples.append([alone / span for n in COUNTS for span in _spans(runs[n], n)])
        cells = (f"{statistics.median(column):.1f}" for column in zip(*samples, strict=True))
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
