"""`tilework run`."""

import argparse
import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import numpy as np

import tilework as tw
from tilework.cli import model, profile
from tilework.cli.model import shown, type_of


def configure(parser: argparse.ArgumentParser) -> None:
    model.configure(parser)
    parser.add_argument(
        "--output", type=Path, metavar="FOLDER", help="for the outputs (default: ./MODEL-outputs)"
    )
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N (default: cpu)")
    parser.add_argument(
        "--profile", action="store_true", help="list the time and floor of each node and operator"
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
        tw.set_num_threads(options.threads or tw.get_num_threads())  # for the floors
        profile.show(session, inputs, floors=options.device == "cpu")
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
