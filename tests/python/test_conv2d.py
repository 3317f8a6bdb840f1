"""Conv2D's Python spellings, errors and packed form."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import (
    FLOATS,
    ROOT,
    assert_convolves,
    channels_last,
    convolve,
    normal,
    on_each_device,
    to_torch,
)

import tilework as tw

pytestmark = on_each_device

X, FILTER, BIAS = normal(2, 4, 9, 10), normal(6, 4, 3, 4), normal(6)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"strides": 2}, {"strides": (2, 2)}),
        ({"strides": [1, np.int32(3)]}, {"strides": (1, 3)}),
        ({"dilations": np.array([2, 1])}, {"dilations": (2, 1)}),
        ({"pads": np.int64(2)}, {"pads": (2, 2, 2, 2)}),
        ({"pads": (1, 2)}, {"pads": (1, 1, 2, 2)}),
        ({"pads": (0, 1, 2, 7)}, {"pads": (0, 1, 2, 7)}),
        ({"pads": "valid"}, {}),
        ({"pads": "same"}, {"pads": (1, 1, 1, 2)}),
        ({"pads": "same", "dilations": 2}, {"pads": (2, 2, 3, 3), "dilations": (2, 2)}),
        ({"pads": "same", "strides": (2, 5)}, {"pads": (1, 1, 0, 0), "strides": (2, 5)}),
    ],
)
def test_spellings(given, meant):
    assert_convolves(tw.conv2d(X, FILTER, BIAS, **given), X, FILTER, BIAS, **meant)
    assert_convolves(tw.Conv2d(FILTER, BIAS, **given)(X), X, FILTER, BIAS, **meant)


def test_the_reference_agrees_with_pytorch():
    tensors = [to_torch(array).double() for array in (X, FILTER[:, :2], BIAS)]
    expected = torch.nn.functional.conv2d(*tensors, (2, 1), (1, 3), (1, 2), 2)
    actual = convolve(X, FILTER[:, :2], BIAS, (2, 1), (1, 1, 3, 3), (1, 2), 2)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("activation", "bounds"),
    [("relu", (0, None)), ((-1, 2.5), (-1, 2.5)), ((None, 1), (None, 1))],
)
def test_activation_follows_the_residual(activation, bounds):
    plain = tw.conv2d(X, FILTER, BIAS)
    residual = normal(*plain.shape)
    expected = np.clip(plain + residual, *bounds)
    assert (
        tw.conv2d(X, FILTER, BIAS, activation=activation, residual=residual, out=residual)
        is residual
    )
    np.testing.assert_array_equal(residual, expected)


def test_the_result_follows_the_layout_of_x():
    assert tw.conv2d(X, FILTER).flags.c_contiguous
    assert tw.conv2d(channels_last(X), FILTER).transpose(0, 2, 3, 1).flags.c_contiguous
    # With one channel, or one pixel, x is both.
    assert tw.conv2d(channels_last(X[:, :1]), FILTER[:, :1]).flags.c_contiguous
    assert tw.conv2d(channels_last(X[..., :1, :1]), FILTER, pads=2).flags.c_contiguous


def test_lists_take_the_type_of_the_arrays():
    y = tw.conv2d(np.ones((1, 1, 2, 2), np.float16), [[[[1, 2]]]], [0.5])
    assert (y.dtype, y.tolist()) == (np.float16, [[[[3.5], [3.5]]]])
    assert tw.conv2d([[[[1, 2]]]], [[[[3]]]]).dtype == np.float32


def test_only_the_function_sees_a_changed_filter():
    filter = FILTER.copy()
    conv = tw.Conv2d(filter)
    before = tw.conv2d(X, filter)
    filter *= 2
    np.testing.assert_array_equal(tw.conv2d(X, filter), 2 * before)
    assert_convolves(conv(X), X, FILTER)
    assert not conv.filter.flags.writeable


def test_threads_share_a_packed_filter_over_many_sizes():
    filter = normal(32, 32, 3, 3)
    conv = tw.Conv2d(filter, pads=4, dilations=(1, 4))
    images = [normal(1, 32, 1 + i % 5, 1 + i) for i in range(24)]
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(images, pool.map(conv, images), strict=True):
            assert_convolves(y, x, filter, pads=(4, 4, 4, 4), dilations=(1, 4))


@pytest.mark.parametrize("dtype", FLOATS)
def test_pickle_and_copy(dtype):
    x = X.astype(dtype)
    weights = (to_torch(array.astype(dtype)) for array in (FILTER, BIAS))
    conv = tw.Conv2d(*weights, (2, 1), "same", activation=(0, 6))
    conv.label = "first"
    expected = conv(x)
    for twin in (pickle.loads(pickle.dumps(conv)), copy.deepcopy(conv)):
        assert (repr(twin), twin.label) == (repr(conv), "first")
        assert twin(x).tobytes() == expected.tobytes()


def test_a_pickle_of_format_1_opens():
    conv = pickle.loads((ROOT / "tests/python/data/conv2d_format_1.pickle").read_bytes())
    assert repr(conv) == (
        "Conv2d(filter=bfloat16[2, 1, 1, 2], bias=True, strides=(1, 2), pads=(0, 0, 1, 0), "
        "dilations=(1, 1), groups=2, activation=(0.0, 20.0), algorithm='direct')"
    )
    assert conv([[[[1, 2, 3]], [[1, 2, 3]]]]).tolist() == [[[[2.5, 8.5]], [[3, 17]]]]


def test_a_pickle_of_a_later_format_is_refused():
    conv = tw.Conv2d(FILTER)
    with pytest.raises(ValueError, match="format 2, from a later Tilework"):
        conv.__setstate__({**conv.__getstate__(), "format": 2})


BAD_ARGUMENTS = [
    ({"filter": FILTER.astype(np.float64)}, TypeError, "has type f64"),
    ({"filter": FILTER.astype(np.complex64)}, TypeError, "filter has type complex64"),
    ({"filter": None}, TypeError, "filter is None; expected an array"),
    ({"filter": "sobel"}, TypeError, "filter has type <U5"),
    ({"filter": FILTER[0]}, ValueError, r"filter has shape \[4, 3, 4\]; expected rank 4"),
    ({"bias": BIAS.astype(np.float16)}, TypeError, "bias has type f16; expected f32"),
    ({"bias": BIAS[:5]}, ValueError, r"bias has shape \[5\]; expected \[6\]"),
    ({"strides": 0}, ValueError, r"strides are \[0, 0\]"),
    ({"strides": 0, "pads": "same"}, ValueError, r"strides are \[0, 0\]"),
    ({"strides": 1.5}, TypeError, r"strides is 1.5; expected an integer or \(h, w\)"),
    ({"strides": (1,)}, ValueError, r"strides is \(1,\)"),
    ({"dilations": (1, 1, 1)}, ValueError, r"dilations is \(1, 1, 1\)"),
    ({"dilations": 2**70}, ValueError, "dilations is 1180591620717411303424"),
    ({"pads": -1}, ValueError, r"pads are \[-1, -1, -1, -1\]"),
    ({"pads": (1, 2, 3)}, ValueError, r"pads is \(1, 2, 3\); expected an integer, \(h, w\)"),
    ({"pads": "full"}, ValueError, "pads is 'full'"),
    ({"groups": 4}, ValueError, "groups is 4; expected it to divide"),
    ({"groups": None}, TypeError, "groups is None"),
    ({"activation": "swish"}, ValueError, "activation is 'swish'"),
    ({"activation": (0, "six")}, TypeError, "activation is 'six'"),
    ({"activation": (np.nan, 1)}, ValueError, "not NaN"),
    ({"algorithm": "fft"}, ValueError, "algorithm is 'fft'; expected 'auto' or 'direct'"),
]


@pytest.mark.parametrize(("bad", "error", "message"), BAD_ARGUMENTS)
def test_bad_arguments(bad, error, message):
    arguments = {"filter": FILTER, "bias": BIAS, **bad}
    out = np.full((2, 6, 7, 7), 7, np.float32)
    with pytest.raises(error, match=f"^Conv2D: .*{message}"):
        tw.conv2d(X, **arguments, out=out)
    assert (out == 7).all()
    with pytest.raises(error, match=f"^Conv2D: .*{message}"):
        tw.Conv2d(**arguments)


def test_an_output_beyond_memory_is_a_memory_error():
    with pytest.raises(MemoryError):
        tw.conv2d(X, FILTER, pads=10_000_000)
