"""`tilework compare`."""

import argparse
from pathlib import Path

from tilework import precision
from tilework.cli import npy


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("actual", type=Path, metavar="ACTUAL.npy")
    parser.add_argument("golden", type=Path, metavar="GOLDEN.npy")
    parser.add_argument("--scale", type=Path, metavar="SCALE.npy", help="use the scaled rule")
    parser.add_argument(
        "--dtype", choices=precision.THRESHOLDS, help="whose threshold applies (default: ACTUAL's)"
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    actual, golden = (
        npy.load(options.actual, options.dtype),
        npy.load(options.golden, options.dtype),
    )
    scale = npy.load(options.scale, options.dtype) if options.scale else None
    report = precision.compare(actual, golden, scale, dtype=options.dtype)
    print(report)
    return 0 if report.passed else 1
