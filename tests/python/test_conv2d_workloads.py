"""Every benchmark layer meets the precision rule and the bound on the workspace."""

import math

import numpy as np
import pytest
from helpers import FLOATS, channels_last, convolve

import tilework as tw
from bench.layers import read_layers
from tilework import _native


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layer", read_layers(), ids=lambda layer: layer.name)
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
