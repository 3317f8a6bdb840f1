"""What the commands that take a model share: its options, and its inputs."""

import argparse
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tilework import Session, TensorType, _native, onnx
from tilework.cli import npy

Arrays: TypeAlias = dict[str, NDArray[Any]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="FILE.npy in the model's order, NAME=FILE.npy, or FILE.npz; the others are random",
    )
    parser.add_argument(
        "--size", type=int, default=1, help="of each open axis of a random input (default: 1)"
    )
    parser.add_argument(
        "--shape",
        type=_named_shape,
        action="append",
        default=[],
        metavar="NAME=1,3,224,224",
        help="the whole shape of a random input",
    )
    parser.add_argument(
        "--algorithm",
        choices=("auto", "direct"),
        default="auto",
        help="direct never uses a transform such as Winograd (default: auto)",
    )
    parser.add_argument(
        "--memory-limit",
        type=int,
        metavar="BYTES",
        help="for the model's tensors (default: the machine's memory)",
    )


def loader(options: argparse.Namespace) -> Callable[..., Session]:
    """It takes the device, and pickles."""
    return functools.partial(
        onnx.load,
        options.model,
        memory_limit=options.memory_limit,
        threads=options.threads,
        algorithm=options.algorithm,
    )


def gather_inputs(declared: Mapping[str, TensorType], options: argparse.Namespace) -> Arrays:
    """Prints a line for each."""
    if options.size < 0:
        raise ValueError(f"--size is {options.size}; expected at least 0")
    inputs, shapes = _given_inputs(declared, options.inputs), dict(options.shape)
    if strays := [name for name in shapes if name in inputs or name not in declared]:
        raise ValueError(f"--shape names {strays[0]!r}, which is not a random input")
    for name, type in declared.items():
        origin = "given" if name in inputs else "random"
        if name not in inputs:
            wanted = TensorType(type.dtype, shapes.get(name, type.shape))
            inputs[name] = _random(name, wanted, options.size, options.memory_limit)
        print(f"input  {shown(name)}: {type_of(inputs[name])}, {origin}")
    return inputs


def type_of(array: NDArray[Any]) -> TensorType:
    return TensorType(array.dtype, array.shape)


def shown(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def _named_shape(argument: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = argument.rpartition("=")
    if not name or not all(size.strip().isdecimal() for size in sizes.split(",")):
        raise argparse.ArgumentTypeError(f"{argument!r} is not like x=1,3,224,224")
    return name, tuple(map(int, sizes.split(",")))


def _given_inputs(declared: Mapping[str, TensorType], arguments: list[str]) -> Arrays:
    inputs: Arrays = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if equals and (name in declared or not Path(argument).exists()):
            arrays = {name: npy.load(Path(path))}
        elif argument.lower().endswith(".npz"):
            arrays = npy.load_archive(Path(argument))
        elif left := [each for each in declared if each not in inputs]:
            arrays = {left[0]: npy.load(Path(argument))}
        else:
            raise ValueError(f"{argument} is one input too many for the model")
        if twice := arrays.keys() & inputs.keys():
            raise ValueError(f"input {min(twice)!r} is given twice")
        inputs |= arrays
    return inputs


def _random(name: str, declared: TensorType, size: int, memory_limit: int | None) -> NDArray[Any]:
    if declared.shape is None:
        raise ValueError(f"input {name!r} has no declared rank; give it a file or a --shape")
    shape = [size if each is None else each for each in declared.shape]
    limit = _native.machine_memory() if memory_limit is None else memory_limit
    if math.prod(shape) * declared.dtype.itemsize > limit:
        raise MemoryError(f"input {name!r} of shape {shape} would exceed the memory limit")
    random = np.random.default_rng(0)
    if declared.dtype.kind in "iub":
        return random.integers(0, 2, shape, declared.dtype)
    return random.standard_normal(shape, np.float32).astype(declared.dtype, copy=False)
