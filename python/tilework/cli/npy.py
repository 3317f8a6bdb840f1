"""Reads the .npy and .npz files that commands are given."""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray


def load(path: Path, dtype: str | None = None) -> NDArray[Any]:
    try:
        # Mapped, so that a header which promises more than the file holds is refused at once.
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # NumPy parses the header as Python, which fails in many ways
        raise ValueError(f"{path} is not a whole .npy file of numbers: {error}") from None
    return _as_numbers(array, path, dtype)


def load_archive(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise ValueError(f"{path} is not a whole .npz file of numbers: {error}") from None
    return {name: _as_numbers(array, path, None) for name, array in arrays.items()}


def _as_numbers(array: NDArray[Any], path: Path, dtype: str | None) -> NDArray[Any]:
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
