"""`tilework run`."""

import argparse
import os
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import numpy as np

from tilework import Session
from tilework.cli import model
from tilework.cli.model import Arrays, shown, type_of

_PROFILED_RUNS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    model.configure(parser)
    parser.add_argument(
        "--output", type=Path, metavar="FOLDER", help="for the outputs (default: ./MODEL-outputs)"
    )
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N (default: cpu)")
    parser.add_argument(
        "--profile", action="store_true", help="list the time of each node and operator"
    )
    parser.add_argument("--graphviz", type=Path, metavar="FILE", help="write the optimised graph")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    session = model.loader(options)(options.device)
    inputs = model.gather_inputs(session.inputs, options)
    start = time.perf_counter()
    outputs = session.run(inputs)
    seconds = time.perf_counter() - start
    folder = options.output or Path(f"{options.model.stem}-outputs")
    folder.mkdir(parents=True, exist_ok=True)
    for (name, array), stem in zip(outputs.items(), _file_stems(outputs), strict=True):
        path = folder / f"{stem}.npy"
        _write(path, lambda file, array=array: np.save(file, array))  # type: ignore[misc]
        print(f"output {shown(name)}: {type_of(array)}, saved to {path}")
    print(f"The first run, which also plans and packs, took {seconds * 1e3:.2f} ms.")
    if options.graphviz:
        _write(options.graphviz, lambda file: file.write(session.to_graphviz(inputs).encode()))
    if options.profile:
        _profile(session, inputs)
    return 0


def _file_stems(names: Iterable[str]) -> list[str]:
    """Names come from the model, and must not lead out of the folder or onto each other."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII).strip(".-")[:100] or "output"
        while stem.lower() in stems:
            stem += f"_{len(stems)}"
        stems[stem.lower()] = stem
    return list(stems.values())


def _write(path: Path, fill: Callable[[IO[bytes]], object]) -> None:
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as file:
            fill(file)
        return
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            fill(file)
        partial.replace(path)
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def _profile(session: Session, inputs: Arrays) -> None:
    runs = [session.profile(inputs) for _ in range(_PROFILED_RUNS)]
    medians = [statistics.median(n.seconds for n in same) for same in zip(*runs, strict=True)]
    total = sum(medians)

    def columns(seconds: float, op: str) -> str:
        return f"{seconds * 1e6:10.1f} {seconds / total if total else 0:6.1%}  {op:21}"

    heading = f"\n{'us':>10} {'share':>6}  {'operator':21}"
    width = max((len(shown(node.name)) for node in runs[0]), default=4)
    by_operator: dict[str, float] = defaultdict(float)
    print(f"{heading} {'node':{width}}  plan")
    for node, seconds in zip(runs[0], medians, strict=True):
        by_operator[node.op] += seconds
        print(f"{columns(seconds, node.op)} {shown(node.name):{width}}  {node.plan}")
    counts = Counter(node.op for node in runs[0])
    print(f"{heading} nodes")
    for op, seconds in sorted(by_operator.items(), key=lambda item: -item[1]):
        print(f"{columns(seconds, op)} {counts[op]:5}")
    print(f"{total * 1e6:10.1f} in all, as medians of {_PROFILED_RUNS} runs")
