"""Under `auto`, a large value moves no output whose window lacks it."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilework as tw

# Input channels, kernel, stride, dilation. Each is large enough for a Winograd algorithm to win.
LAYERS = {
    "3x3": (64, (3, 3), 1, 1),
    "3x3 of odd channels": (43, (3, 3), 1, 1),
    "3x3 dilated": (48, (3, 3), 1, 2),
    "3x3 strided": (64, (3, 3), 2, 1),
    "5x5": (24, (5, 5), 1, 1),
    "1x7": (64, (1, 7), 1, 1),
    "stem": (3, (7, 7), 2, 1),
}


def some_pixels(random, x):
    return random.random(x.shape[2:]) < 0.004


def hot_in_one_channel(random, x, w, size):
    rows, columns = some_pixels(random, x).nonzero()
    x[0, random.integers(x.shape[1], size=len(rows)), rows, columns] = size


def hot_in_all_channels(random, x, w, size):
    x[..., some_pixels(random, x)] = size


def hot_in_a_quiet_channel(random, x, w, size):
    """Beside the other channels' values it is small, but its weights are large."""
    x[:, 1] /= size
    w[:, 1] *= size
    x[:, 1, some_pixels(random, x)] = size**0.5


def hot_where_weights_cancel(random, x, w, size):
    w[:, 2:], w[:, 1] = 0, -w[:, 0]
    x[..., some_pixels(random, x)] = size


def dark_regions(random, x, w, size):
    x[..., 5:22, 3:17] /= size
    x[..., 25:, 26:] = 0


def dark_for_some_filters(random, x, w, size):
    w[::2, :2], w[1::2, 2:] = 0, 0
    x[:, :2, 6:23, 9:30] /= size


def share_of_the_limit(y, x, w, bias, stride, pads, dilation):
    """Of the scaled rule's, where `scale` may borrow from 5 pixels away, up to 16 times its own."""
    x, w, bias = (torch.from_numpy(each).double() for each in (x, w, bias))
    golden = F.conv2d(x, w, bias, stride, pads, dilation)
    own = F.conv2d(x.abs(), w.abs(), bias.abs(), stride, pads, dilation)
    scale = torch.minimum(F.max_pool2d(own, 11, 1, 5), 16 * own)
    report = tw.precision.compare(y, golden.numpy(), scale.numpy())
    return max(report.mere, report.mare / 10) * 2**13


def convolve(layer, spoil, size, seed):
    """The seed also picks the signs, the bias, the layout and whether the filter is packed."""
    channels, kernel, stride, dilation = LAYERS[layer]
    random = np.random.default_rng(seed)
    x = random.random((1, channels, 37 * stride, 41 * stride), np.float32) - seed % 2 * 0.4
    w = random.standard_normal((64, channels, *kernel), np.float32) / 8
    w = abs(w) if seed % 3 == 2 else w
    bias = random.standard_normal(64, np.float32) * (seed % 5 == 4)
    spoil(random, x, w, size)
    if random.random() < 0.5:
        x = np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    window = stride, [dilation * (k // 2) for k in kernel], dilation
    packed = random.random() < 0.5
    y = tw.Conv2d(w, bias, *window)(x) if packed else tw.conv2d(x, w, bias, *window)
    return share_of_the_limit(y, x, w, bias, *window)


SPOILS = [
    *(hot_in_one_channel, hot_in_all_channels, hot_in_a_quiet_channel, hot_where_weights_cancel),
    *(dark_regions, dark_for_some_filters),
]


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("layer", LAYERS)
def test_uneven_inputs_meet_the_bound(layer, spoil):
    for seed, size in enumerate((3e3, 1e9, 3e2, 65535, 1e6, 3e4)):
        assert convolve(layer, spoil, size, seed) < 1, (size, tw.last_plan())


@pytest.mark.parametrize("value", [65535, 9.97e36])
@pytest.mark.parametrize("layer", ["3x3", "stem"])
def test_a_fill_value_stays_in_its_windows(layer, value):
    channels, kernel, stride, _ = LAYERS[layer]
    random = np.random.default_rng(0)
    x = random.random((1, channels, 56, 56), np.float32)
    w = random.standard_normal((64, channels, *kernel), np.float32) / 8
    conv = tw.Conv2d(w, None, stride, kernel[0] // 2)
    clean = conv(x)
    x[0, :, 22, 33] = value
    y = conv(x)
    assert "winograd" in tw.last_plan()
    hot = torch.from_numpy(x[:, :1]) == value
    sees = F.max_pool2d(hot.float(), kernel, stride, kernel[0] // 2)[0, 0].bool().numpy()
    np.testing.assert_allclose(y[..., ~sees], clean[..., ~sees], rtol=0, atol=1e-4)


@pytest.mark.parametrize("layer", ["3x3", "5x5", "stem"])
def test_the_tiles_that_are_redone_depend_on_neither_threads_nor_batch(layer):
    channels, kernel, stride, _ = LAYERS[layer]
    random = np.random.default_rng(1)
    x = random.standard_normal((3, channels, 45, 50), np.float32)
    x *= np.exp(4 * random.standard_normal((3, 1, 45, 50), np.float32))
    conv = tw.Conv2d(random.standard_normal((64, channels, *kernel), np.float32), None, stride, 1)
    threads = tw.get_num_threads()
    try:
        tw.set_num_threads(5)
        together = conv(x)
        tw.set_num_threads(1)
        np.testing.assert_array_equal(conv(x[1:2]), together[1:2])
    finally:
        tw.set_num_threads(threads)
