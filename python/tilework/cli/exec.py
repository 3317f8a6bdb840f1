"""`tilework exec`: runs a Python program with ONNX Runtime patched."""

import argparse
import runpy
import sys
from pathlib import Path

from tilework import onnx


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--explain", action="store_true", help="print which nodes ONNX Runtime keeps, and why"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module")
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="...")
    parser.set_defaults(run=prepare, then=launch)


def prepare(options: argparse.Namespace) -> int:
    if not options.is_module:
        Path(options.script).stat()
    onnx.patch_onnxruntime(explain=options.explain)
    return 0


def launch(options: argparse.Namespace) -> None:
    """As `python` would: the program's own errors and exit status are left as they are."""
    sys.argv = [options.script, *options.arguments]
    sys.path[0] = str(Path.cwd() if options.is_module else Path(options.script).resolve().parent)
    if options.is_module:
        runpy.run_module(options.script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(options.script, run_name="__main__")
