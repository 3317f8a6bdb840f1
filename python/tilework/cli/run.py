"""`tilework run`."""

import argparse
import math
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tilework import Session, TensorType
from tilework._session import DEFAULT_MEMORY_LIMIT
from tilework.cli import npy

_PROFILED_RUNS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="[NAME=]INPUT.npy",
        help="by name, or in the model's order; the others are random",
    )
    parser.add_argument(
        "--size", type=int, default=1, help="of each open axis of a random input (default: 1)"
    )
    parser.add_argument(
        "--output", type=Path, metavar="FOLDER", help="for the outputs (default: ./MODEL-outputs)"
    )
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N (default: cpu)")
    parser.add_argument(
        "--algorithm",
        choices=("auto", "direct"),
        default="auto",
        help="direct never uses a transform such as Winograd (default: auto)",
    )
    parser.add_argument("--profile", action="store_true", help="list the time of each node")
    parser.add_argument("--graphviz", type=Path, metavar="FILE", help="write the optimised graph")
    parser.add_argument(
        "--memory-limit",
        type=int,
        default=DEFAULT_MEMORY_LIMIT,
        metavar="BYTES",
        help="for the model's tensors (default: 4 GiB)",
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    from tilework import onnx  # an optional extra

    if options.size < 0:
        raise ValueError(f"--size is {options.size}; expected at least 0")
    session = onnx.load(
        options.model,
        options.device,
        memory_limit=options.memory_limit,
        threads=options.threads,
        algorithm=options.algorithm,
    )
    inputs = _given_inputs(session, options.inputs)
    for name, declared in session.inputs.items():
        origin = "given" if name in inputs else "random"
        if name not in inputs:
            inputs[name] = _random(name, declared, options.size, options.memory_limit)
        print(f"input  {_shown(name)}: {_type_of(inputs[name])}, {origin}")

    start = time.perf_counter()
    outputs = session.run(inputs)
    seconds = time.perf_counter() - start
    folder = options.output or Path(f"{options.model.stem}-outputs")
    folder.mkdir(parents=True, exist_ok=True)
    for (name, array), stem in zip(outputs.items(), _file_stems(outputs), strict=True):
        path = folder / f"{stem}.npy"
        _write(path, lambda file, array=array: np.save(file, array))  # type: ignore[misc]
        print(f"output {_shown(name)}: {_type_of(array)}, saved to {path}")
    print(f"The first run, which also plans and packs, took {seconds * 1e3:.2f} ms.")
    if options.graphviz:
        _write(options.graphviz, lambda file: file.write(session.to_graphviz(inputs).encode()))
    if options.profile:
        _profile(session, inputs)
    return 0


def _given_inputs(session: Session, arguments: list[str]) -> dict[str, NDArray[Any]]:
    inputs: dict[str, NDArray[Any]] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or (name not in session.inputs and Path(argument).exists()):
            left = [each for each in session.inputs if each not in inputs]
            if not left:
                raise ValueError(f"{argument} is one input too many for the model")
            name, path = left[0], argument
        if name in inputs:
            raise ValueError(f"input {name!r} is given twice")
        inputs[name] = npy.load(Path(path))
    return inputs


def _random(name: str, declared: TensorType, size: int, memory_limit: int) -> NDArray[Any]:
    if declared.shape is None:
        raise ValueError(f"input {name!r} has no declared rank; give it as a .npy file")
    shape = [size if each is None else each for each in declared.shape]
    if math.prod(shape) * declared.dtype.itemsize > memory_limit:
        raise MemoryError(f"input {name!r} of shape {shape} would exceed the memory limit")
    random = np.random.default_rng(0)
    if declared.dtype.kind in "iub":
        return random.integers(0, 2, shape, declared.dtype)
    return random.standard_normal(shape, np.float32).astype(declared.dtype, copy=False)


def _type_of(array: NDArray[Any]) -> TensorType:
    return TensorType(array.dtype, array.shape)


def _shown(name: str) -> str:
    return name if name.isprintable() else ascii(name)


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


def _profile(session: Session, inputs: dict[str, NDArray[Any]]) -> None:
    runs = [session.profile(inputs) for _ in range(_PROFILED_RUNS)]
    medians = [statistics.median(n.seconds for n in same) for same in zip(*runs, strict=True)]
    total = sum(medians)
    width = max((len(_shown(node.name)) for node in runs[0]), default=4)
    print(f"\n{'us':>10} {'share':>6}  {'operator':18} {'node':{width}}  plan")
    for node, seconds in zip(runs[0], medians, strict=True):
        share = seconds / total if total else 0
        name = _shown(node.name)
        print(f"{seconds * 1e6:10.1f} {share:6.1%}  {node.op:18} {name:{width}}  {node.plan}")
    print(f"{total * 1e6:10.1f} in all, as medians of {_PROFILED_RUNS} runs")
