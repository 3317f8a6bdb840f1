"""Every benchmark layer keeps to the precision rule and the bound on the workspace."""

import math

import numpy as np
import pytest
from helpers import FLOATS, channels_last, convolve, on_each_device

import tilework as tw
from bench.layers import read_layers
from tilework import _native

pytestmark = [on_each_device, pytest.mark.large]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "layer", read_layers() + read_layers("other_networks"), ids=lambda layer: layer.name
)
def test_layer(layer, dtype):
    random = np.random.default_rng(1)
    shapes = (1, *layer.image), layer.filter, layer.filter[:1]
    signed = [random.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]
    positive = [abs(array) for array in signed]
    scale = convolve(*positive, *layer.attributes)
    golden = convolve(*signed, *layer.attributes)
    allowed = 4 * 4 * math.prod(layer.filter) + 8_000_000 * tw.get_num_threads()

    for (x, filter, bias), expected in ((positive, [scale]), (signed, [golden, scale])):
        packed = tw.Conv2d(filter, bias, *layer.attributes)
        for image in (x, channels_last(x)):
            for packs in (False, True):
                y = packed(image) if packs else tw.conv2d(image, filter, bias, *layer.attributes)
                report = tw.precision.compare(y, *expected)
                assert report.passed, f"{tw.last_plan()}: {report}"
                assert _native.workspace_size() < allowed


@pytest.mark.parametrize("channels", [16, 64])
@pytest.mark.parametrize("taps", [(7, 1), (1, 6), (5, 5), (3, 3)])
def test_transforms_stay_precise_on_sparse_heavy_tailed_inputs(channels, taps):
    random = np.random.default_rng(2)

    def heavy(*shape):
        return random.standard_normal((2, *shape), np.float32).prod(axis=0)

    x, filter = heavy(1, channels, 150, 150).clip(min=0), heavy(64, channels, *taps)
    bias = np.zeros(64, np.float32)
    expected = convolve(x, filter, bias), convolve(x, abs(filter), bias)
    report = tw.precision.compare(tw.conv2d(x, filter, bias), *expected)
    assert report.passed, f"{tw.last_plan()}: {report}"
