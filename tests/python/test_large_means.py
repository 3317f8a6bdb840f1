"""The normalisations, where the mean is far larger than the spread about it."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import FLOATS, channels_last, normal, parse

import tilework as tw
from tilework.onnx import load

# Along rows of several blocks, short ones, and down columns.
SHAPES = [(1, 2, 50, 100), (2, 20, 3, 5), (1, 4, 150, 130), (3, 6, 1, 3)]


def normalised(x, groups):
    rows = x.astype(np.float64).reshape(len(x), groups, -1)
    rows -= rows.mean(-1, keepdims=True)
    return (rows / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)).reshape(x.shape)


def every_norm(x):
    """Each result, with the groups that it amounts to."""
    channels = x.shape[1]
    terms = {"scale": np.ones(channels, x.dtype), "bias": np.zeros(channels, x.dtype)}
    for laid in (x, channels_last(x)):
        yield tw.call("LayerNormalization", x=laid, axis=2), channels
        yield tw.call("InstanceNormalization", x=laid, **terms), channels
        yield tw.call("GroupNormalization", x=laid, **terms, groups=2), 2


def test_a_long_row_of_one_value():
    assert not tw.layer_norm(np.full(5000, 255.3, np.float32)).any()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_equal_values_give_zeros(shape, dtype):
    for value in (255.3, -60001.7, 1e30 if dtype != np.float16 else 0.1):
        for y, _ in every_norm(np.full(shape, value, dtype)):
            assert not y.astype(np.float32).any(), value


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("mean", "spread"), [(255.3, 1e-3), (-1e4, 0.1), (1e7, 1), (3e5, 0.01)])
def test_a_small_spread_keeps_its_digits(shape, mean, spread):
    x = (mean + spread * normal(*shape)).astype(np.float32)
    for y, groups in every_norm(x):
        np.testing.assert_allclose(y, normalised(x, groups), 1e-5, 1e-5)


def test_a_column_does_not_depend_on_its_neighbours():
    x = np.asfortranarray(normal(21, 3000))
    alone = tw.layer_norm(x)
    x[::2] = 255.3
    np.testing.assert_array_equal(tw.layer_norm(x)[1::2], alone[1::2])


def test_the_statistics_of_onnxs_layer_norm():
    x = (1e4 + 1e-3 * normal(3, 5000)).astype(np.float32)
    body, outputs = "y, m, d = LayerNormalization (x, s)", "float[] m, float[] d"
    found = load(parse(body, 17, "float[] x", outputs, s=np.ones(5000, np.float32))).run({"x": x})
    exact = x.astype(np.float64)
    np.testing.assert_allclose(found["m"][:, 0], exact.mean(1), 1e-7)
    np.testing.assert_allclose(found["d"][:, 0], (exact.var(1) + 1e-5) ** -0.5, 1e-5)


def test_a_compiled_variance(runs):
    x = torch.from_numpy((1e4 + 1e-3 * normal(1, 3, 50, 100)).astype(np.float32))
    compiled = torch.compile(lambda x: F.max_pool2d(x, 1).var((2, 3)), backend="tilework")
    torch.testing.assert_close(compiled(x), x.double().var((2, 3)).float(), rtol=1e-5, atol=0)
    assert len(runs) == 1
