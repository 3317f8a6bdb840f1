import ml_dtypes
import numpy as np
import pytest
import torch

from tilework.precision import THRESHOLDS, compare


@pytest.mark.parametrize(
    ("dtype", "power"),
    [
        (np.float16, -10),
        (torch.bfloat16, -7),
        ("f32", -13),
        ("HiFloat32", -11),
        (ml_dtypes.float8_e4m3fn, -3),
        (torch.float8_e5m2, -2),
    ],
)
def test_thresholds(dtype, power):
    golden, limit = np.ones(100), 2.0**power
    assert compare(golden + 0.99 * limit, golden, dtype=dtype).passed
    assert not compare(golden + 1.01 * limit, golden, dtype=dtype).passed
    one = np.arange(100) == 0
    assert compare(golden + one * 9.9 * limit, golden, dtype=dtype).passed
    assert not compare(golden + one * 10.1 * limit, golden, dtype=dtype).passed
    assert limit in THRESHOLDS.values()


def test_figures():
    report = compare(np.float32([1.5, 4]), [1, 4])
    assert (report.rule, report.dtype) == ("strict", "float32")
    assert (report.mere, report.mare) == pytest.approx((0.25, 0.5))
    assert str(report).startswith("FAILED the strict rule for float32: MERE 2.50e-01")


def test_the_scaled_rule_forgives_cancellation_and_still_gives_the_strict_figures():
    report = compare(np.float32([1e-5]), [0.0], scale=256)
    assert (report.rule, report.passed) == ("scaled", True)
    assert (report.mare, report.strict_mare) == pytest.approx((1e-5, 100))
    assert "strict MERE" in str(report)
    assert compare(np.float16([0]), [2e-8], scale=0).passed
    assert not compare(np.float16([0]), [2e-8]).passed


@pytest.mark.parametrize(
    ("actual", "golden", "passed"),
    [
        (np.nan, np.nan, True),
        (np.inf, 65520, True),
        (65504, 65519, True),
        (np.inf, 65519, False),
        (-np.inf, np.inf, False),
        (np.nan, 1, False),
        (1, np.nan, False),
        (np.nan, np.inf, False),
    ],
)
def test_non_finite_values_must_sit_where_the_rounded_golden_has_them(actual, golden, passed):
    report = compare(np.float16([1, actual]), [1, golden])
    assert (report.passed, report.misplaced) == (passed, 0 if passed else 1)


def test_tensors_scalars_and_empty_arrays():
    assert compare(torch.ones(3, dtype=torch.bfloat16, requires_grad=True), np.ones(3)).passed
    assert compare(torch.ones(3).to(torch.float8_e4m3fn), torch.ones(3)).threshold == 2**-3
    assert compare(np.float32(2), 2.0, scale=1).passed
    assert compare(np.float32([]), []).passed


def test_bad_input():
    with pytest.raises(ValueError, match=r"actual has shape \(2,\); expected golden's \(1,\)"):
        compare(np.float32([1, 1]), [1])
    with pytest.raises(ValueError, match=r"scale has shape \(3,\)"):
        compare(np.float32([1, 1]), [1, 1], [1, 1, 1])
    with pytest.raises(TypeError, match="no threshold for type float64"):
        compare([1.0], [1.0])
    with pytest.raises(TypeError, match="golden has type complex128"):
        compare(np.float32([1]), [1j])
