"""Pools on planes, against NumPy, where strips, vectors and the padding meet."""

import numpy as np
import pytest
from helpers import FLOATS, normal

import tilework as tw


@pytest.mark.parametrize("seed", range(150))
def test_random_windows(seed):
    random, dtype = np.random.default_rng(seed), FLOATS[seed % 3]
    taps, strides, dilations = (random.integers(1, most, 2) for most in (6, 5, 3))
    pads, reach = random.integers(0, 4, (2, 2)), (taps - 1) * dilations + 1
    sizes = reach + np.array([random.integers(9), random.choice([0, 5, 17, 40, 4200])])
    x = normal(2, 3, *sizes, seed=seed, dtype=dtype)
    x.flat[random.integers(x.size, size=3)] = np.nan, np.inf, -np.inf
    settings = {"kernel_shape": taps, "strides": strides, "dilations": dilations, "pads": pads.flat}
    settings = {name: list(map(int, values)) for name, values in settings.items()}

    def windows(values, padding):
        padded = np.pad(values.astype(np.float64), ((0, 0), (0, 0), *pads), constant_values=padding)
        view = np.lib.stride_tricks.sliding_window_view(padded, reach, (2, 3))
        return view[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]

    largest = tw.call("MaxPool", x=x, **settings).astype(np.float64)
    np.testing.assert_array_equal(largest, windows(x, -np.inf).max((4, 5)))
    counts_padding = seed % 2
    means = tw.call("AveragePool", x=x, count_include_pad=counts_padding, **settings)
    with np.errstate(invalid="ignore"):
        counts = windows(np.ones_like(x), counts_padding).sum((4, 5))
        golden, scale = (windows(each, 0).sum((4, 5)) / counts for each in (x, abs(x)))
    assert tw.precision.compare(means, golden, np.nan_to_num(scale, posinf=1)).passed
