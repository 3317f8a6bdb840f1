"""`tilework parts`: what a build must keep to run some models."""

import argparse

from tilework import _native
from tilework.onnx._model import Source


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL.onnx")
    parser.set_defaults(run=list_parts)


def list_parts(options: argparse.Namespace) -> int:
    parts: set[str] = set()
    for model in options.models:
        parts.update(Source(model, _native.MACHINE_MEMORY_LIMIT).read()._native.parts().split())
    print(*sorted(parts))
    return 0
