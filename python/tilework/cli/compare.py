"""`tilework compare`."""

import argparse
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilework import precision


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("actual", type=Path, metavar="ACTUAL.npy")
    parser.add_argument("golden", type=Path, metavar="GOLDEN.npy")
    parser.add_argument("--scale", type=Path, metavar="SCALE.npy", help="use the scaled rule")
    parser.add_argument(
        "--dtype", choices=precision.THRESHOLDS, help="whose threshold applies (default: ACTUAL's)"
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    actual, golden = _load(options.actual, options.dtype), _load(options.golden, options.dtype)
    scale = _load(options.scale, options.dtype) if options.scale else None
    report = precision.compare(actual, golden, scale, dtype=options.dtype)
    print(report)
    return 0 if report.passed else 1


def _load(path: Path, dtype: str | None) -> NDArray[Any]:
    try:
        # Mapped, so that a header which promises more than the file holds is refused at once.
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a whole .npy file of numbers: {error}") from None
    if array.dtype.kind != "V" or array.dtype.names:
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    # NumPy saves the types of ml_dtypes as raw bytes.
    if array.itemsize == 2:
        dtype = ml_dtypes.bfloat16.__name__
    elif not (array.itemsize == 1 and dtype and dtype.startswith("float8")):
        raise ValueError(
            f"{path} holds raw {array.itemsize}-byte values; name their type with --dtype"
        )
    return np.asarray(array.view(dtype))
