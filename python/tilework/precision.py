"""The precision rule, which judges a result against a float64 one.

    error = |actual - golden| / (|golden| + 1e-7)
    MERE = mean(error) < T    and    MARE = max(error) < 10 T

That is the strict rule. The scaled rule, for sums whose terms cancel, first raises `|golden|` in
the denominator to `scale / 256` and to the type's smallest normal number.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilework import _native
from tilework._typing import Array

__all__ = ["THRESHOLDS", "Report", "compare"]


class _Format(NamedTuple):
    threshold: float
    smallest_normal: float
    overflow: float  # magnitudes from here on round to infinity, or to NaN in a type without one
    has_infinity: bool = True


_FLOAT32 = _Format(2.0**-13, 2.0**-126, 2.0**128 - 2.0**103)
_FORMATS = {
    "float16": _Format(2.0**-10, 2.0**-14, 65520.0),
    "bfloat16": _Format(2.0**-7, 2.0**-126, 2.0**128 - 2.0**119),
    "float32": _FLOAT32,
    "hifloat32": _FLOAT32._replace(threshold=2.0**-11),
    "float8_e4m3fn": _Format(2.0**-3, 2.0**-6, math.nextafter(464.0, math.inf), False),
    "float8_e5m2": _Format(2.0**-2, 2.0**-14, 61440.0),
}
_ALIASES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "float8_e4m3": "float8_e4m3fn",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
}

THRESHOLDS = {name: format.threshold for name, format in _FORMATS.items()}


@dataclass(frozen=True)
class Report:
    """The errors under `rule`, and under the strict rule whichever was used."""

    rule: Literal["strict", "scaled"]
    dtype: str
    threshold: float
    mere: float
    mare: float
    strict_mere: float
    strict_mare: float
    misplaced: int  # elements where only one side is NaN, or a given infinity

    @property
    def passed(self) -> bool:
        within = self.mere < self.threshold and self.mare < 10 * self.threshold
        return within and self.misplaced == 0

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        text = (
            f"{'passed' if self.passed else 'FAILED'} the {self.rule} rule for {self.dtype}: "
            f"MERE {self.mere:.2e} (limit {self.threshold:.2e}), "
            f"MARE {self.mare:.2e} (limit {10 * self.threshold:.2e})"
        )
        if self.rule == "scaled":
            text += f"; strict MERE {self.strict_mere:.2e}, MARE {self.strict_mare:.2e}"
        if self.misplaced:
            text += f"; {self.misplaced} misplaced NaN or infinite values"
        return text


def compare(
    actual: Array, golden: Array, scale: Array | None = None, *, dtype: object = None
) -> Report:
    """Judges `actual` against `golden`.

    Args:
        scale: The operator applied to absolute values. Giving it selects the scaled rule.
        dtype: The type whose threshold applies, if not that of `actual`: a key of `THRESHOLDS`.
    """
    if not hasattr(actual, "dtype"):
        actual = np.asarray(actual)
    name = _type_name(actual.dtype if dtype is None else dtype)
    format = _FORMATS[name]
    result, truth = _float64(actual, "actual"), _float64(golden, "golden")
    if result.shape != truth.shape:
        raise ValueError(
            f"compare: actual has shape {result.shape}; expected golden's {truth.shape}"
        )

    with np.errstate(all="ignore"):
        beyond = np.copysign(np.inf, truth) if format.has_infinity else np.nan
        rounded = np.where(np.abs(truth) >= format.overflow, beyond, truth)
        finite = np.isfinite(rounded) & np.isfinite(result)
        alike = (rounded == result) | (np.isnan(rounded) & np.isnan(result))
        difference = np.abs(result - truth)[finite]
        size = np.abs(truth[finite])
        strict = errors = difference / (size + 1e-7)
        if scale is not None:
            floor = np.maximum(_scales(scale, finite) / 256, format.smallest_normal)
            errors = difference / (np.maximum(size, floor) + 1e-7)
    return Report(
        "strict" if scale is None else "scaled",
        name,
        format.threshold,
        *_mean_and_max(errors),
        *_mean_and_max(strict),
        misplaced=int(np.count_nonzero(~finite & ~alike)),
    )


def _type_name(dtype: object) -> str:
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").lower()
    name = _ALIASES.get(name, name)
    if name not in _FORMATS:
        raise TypeError(
            f"compare: no threshold for type {name}; expected one of {', '.join(_FORMATS)}"
        )
    return name


def _float64(array: Array, name: str) -> NDArray[np.float64]:
    if hasattr(array, "is_floating_point") and array.is_floating_point():
        return _native.copy_to_numpy(array.double(), "compare", name)
    values: NDArray[Any] = np.asarray(array)
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise TypeError(f"compare: {name} has type {values.dtype}; expected real numbers")
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)


def _scales(scale: Array, where: NDArray[np.bool_]) -> NDArray[np.float64]:
    values = _float64(scale, "scale")
    try:
        return np.abs(np.broadcast_to(values, where.shape)[where])
    except ValueError:
        raise ValueError(
            f"compare: scale has shape {values.shape}; expected it to broadcast to {where.shape}"
        ) from None


def _mean_and_max(errors: NDArray[np.float64]) -> tuple[float, float]:
    return (float(errors.mean()), float(errors.max())) if errors.size else (0.0, 0.0)
