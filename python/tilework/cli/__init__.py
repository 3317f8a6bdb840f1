"""The `tilework` command. It exits with 1 where a check fails and with 2 on bad input."""

import argparse
import sys
from collections.abc import Sequence

import tilework as tw
from tilework.cli import bench, compare, demo, exec, generate, parts, run


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tilework", description="Fast, small tensor operators.")
    parser.add_argument("--version", action="version", version=f"tilework {tw.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    threads = argparse.ArgumentParser(add_help=False)
    threads.add_argument(
        "--threads", type=int, metavar="N", help="on the CPU (default: the cores it may use)"
    )
    demo.configure(
        commands.add_parser("demo", parents=[threads], help="time and check the main operators")
    )
    commands.add_parser("info", help="version, devices, instruction set, threads").set_defaults(
        run=lambda _: _info()
    )
    run.configure(
        commands.add_parser(
            "run", parents=[threads], help="run an ONNX model, and save its outputs"
        )
    )
    bench.configure(
        commands.add_parser(
            "bench", parents=[threads], help="time an ONNX model, beside ONNX Runtime"
        )
    )
    generate.configure(
        commands.add_parser(
            "generate", parents=[threads], help="stream text from an exported decoder"
        )
    )
    exec.configure(
        commands.add_parser("exec", help="run a Python script with Tilework inside ONNX Runtime")
    )
    parts.configure(commands.add_parser("parts", help="what a small build needs for some models"))
    compare.configure(commands.add_parser("compare", help="the precision rule on two .npy files"))
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (ImportError, IndexError, MemoryError, OSError, TypeError, ValueError) as error:
        print(f"tilework: error: {error}", file=sys.stderr)
        return 2
    if "then" in options:
        options.then(options)
    return status


def _info() -> int:
    facts = {
        "version": tw.__version__,
        "devices": ", ".join(d if d == "cpu" else f"{d} ({n})" for d, n in tw.devices().items()),
        "instruction set": tw.instruction_set(),
        "threads": tw.get_num_threads(),
    }
    for name, value in facts.items():
        print(f"{name + ':':17}{value}")
    return 0
