"""The examples, edges and errors of every operator but Conv2D."""

import numpy as np
import pytest
import torch
from helpers import FLOATS, normal, on_each_device
from numpy import inf, nan
from numpy.testing import assert_array_equal

import tilework as tw

pytestmark = on_each_device

ALL_FLOATS = [*FLOATS, np.float64]


def assert_values(actual, expected):
    assert_array_equal(actual.astype(np.float64), np.array(expected, np.float64), strict=True)


@pytest.mark.parametrize("dtype", ALL_FLOATS)
@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ((-1, 2), [-1, -1, 0, 2, 2, nan]),
        ((2, 1), [1, 1, 1, 1, 1, nan]),
        ((nan, 1), [nan] * 6),
        ((1, nan), [nan] * 6),
        ((None, None), [-inf, -3, 0, 3, inf, nan]),
        ((0, None), [0, 0, 0, 3, inf, nan]),
    ],
)
def test_clip_floats(dtype, bounds, expected):
    assert_values(tw.clip(np.array([-inf, -3, 0, 3, inf, nan], dtype), *bounds), expected)


def test_clip_bounds():
    big = 2**63 - 2
    assert tw.clip(np.int64([big - 1, big + 1]), None, big).tolist() == [big - 1, big]
    assert tw.clip(np.uint64([0]), 2**64 - 2).tolist() == [2**64 - 2]
    assert tw.clip(np.int8([-128, 127]), -(10**30), 10**30).tolist() == [-128, 127]
    assert tw.clip(np.int8([-9, 9]), -2.5, 2.5).tolist() == [-2, 2]
    # Just above a tie in f16, but on it once rounded to f32.
    assert tw.clip(np.float16([0]), 1 + 2**-11 + 2**-40).tolist() == [1 + 2**-10]
    assert tw.clip(np.float16([0]), 2**-24).tolist() == [2**-24]


def test_where_copies_bits_and_takes_any_nonzero_byte():
    x = np.uint32([0x80000000, 0x7FA00001, 1, 1]).view(np.float32)
    assert tw.where(np.uint8([2, 255, 0, 128]), x, 0).view(np.uint32).tolist() == [
        0x80000000,
        0x7FA00001,
        0,
        1,
    ]


def test_where_with_scalars():
    assert tw.where([True, False], 1, 2.5).tolist() == [1, 2.5]
    assert tw.where(torch.tensor([True, False]), 7, torch.zeros(2, dtype=torch.int8)).tolist() == [
        7,
        0,
    ]


def test_elementwise_results_keep_the_layout_and_work_in_place():
    x = normal(2, 5, 6, 7).transpose(0, 3, 1, 2)
    assert (
        tw.clip(x, 0).strides
        == tw.where(x > 0, 0, x).strides
        == tw.ones_like(x).strides
        == x.strides
    )
    expected = np.maximum(x, 0)
    assert_array_equal(tw.clip(x, 0, out=x), expected)
    line = np.arange(100)
    tw.clip(line[:-1], 0, 1000, out=line[1:])
    assert line.tolist() == [0, *range(99)]


def test_gather_with_scalar_and_empty_indices():
    data = np.arange(6).reshape(2, 3)
    assert tw.gather(data, -1, axis=1).tolist() == [2, 5]
    assert tw.gather(data, []).shape == (0, 3)


@pytest.mark.parametrize("dtype", ALL_FLOATS)
@pytest.mark.parametrize("reduce", [tw.reduce_max, tw.reduce_min])
def test_a_nan_at_any_position(dtype, reduce):
    for value in (nan, -nan):
        x = np.where(np.eye(150), value, normal(150, 150)).astype(dtype)
        assert_values(reduce(x, 0), [nan] * 150)
        assert_values(reduce(x, 1), [nan] * 150)
    assert_values(reduce(np.array([-inf, -inf], dtype)), -inf)


def test_reductions_over_nothing():
    reductions = tw.reduce_max, tw.reduce_min, tw.reduce_sum, tw.reduce_mean
    for dtype in ALL_FLOATS:
        assert_values(
            np.array([reduce(np.ones(0, dtype)) for reduce in reductions]), [-inf, inf, 0, nan]
        )
    assert [reduce(np.ones(0, np.int16)) for reduce in reductions[:3]] == [-32768, 32767, 0]
    assert [reduce(np.ones(0, bool)).view(np.uint8) for reduce in reductions[:2]] == [0, 1]


def test_long_means():
    assert tw.reduce_mean(np.ones(65520, np.float16)) == 1
    assert tw.reduce_mean(np.ones((20_000_000, 2), np.float32), 0).tolist() == [1, 1]
    assert tw.reduce_mean(np.full((20_000, 300), 0.1, np.float32), 0) == pytest.approx(
        0.1, rel=1e-6
    )


def test_integer_means_and_sums():
    assert tw.reduce_mean(np.int32([-3, -4])) == -3
    assert tw.reduce_mean(np.full(1000, 2**64 - 1, np.uint64)) == 2**64 - 1
    assert tw.reduce_mean(np.full(1000, -(2**63))) == -(2**63)
    assert tw.reduce_sum(np.int8([127, 1])) == -128


@pytest.mark.parametrize("rank", [2, 16])
def test_no_axes_reduce_nothing(rank):
    x = normal(*(2,) * rank)
    assert_array_equal(tw.reduce_sum(x, ()), x, strict=True)
    with pytest.raises(TypeError, match="ReduceSum: src has type bool"):
        tw.reduce_sum(x > 0, ())


@pytest.mark.parametrize("axes", [None, 0, 1, (0, 2)])
def test_sums_do_not_follow_the_thread_count(axes):
    x, results = normal(700, 9, 500), set()
    for threads in (1, 2, 5, 0):
        tw.set_num_threads(threads)
        results.add(tw.reduce_sum(x, axes).tobytes())
    assert len(results) == 1


def test_boxes():
    anchors = np.float32([[2, 2, 2, 3], [0, 0, 3, 3], [2**23, 0, 2**23 + 1, 0]])
    truths = np.float32([[1, 2, 1, 4], [5, 5, 4, 1], [2**23 + 1, 0, 2**23 + 1, 0]])
    expected = [[-1, 0.25, 0, 0.4054651], [0.75, 0.375, -inf, nan], [0.25, 0, -np.log(2), 0]]
    np.testing.assert_allclose(tw.bounding_box_encode(anchors, truths), expected, rtol=2e-7)


def test_the_logarithm_over_its_whole_range():
    widths = np.float32([*np.geomspace(1.001, 3e38, 5000), inf])
    wide, unit = np.zeros((2, len(widths), 4), np.float32)
    wide[:, 2] = widths - 1
    np.testing.assert_allclose(
        tw.bounding_box_encode(unit, wide)[:, 2], np.log(np.float64(widths)), rtol=4e-7
    )
    # The last of these ratios are subnormal.
    np.testing.assert_allclose(
        tw.bounding_box_encode(wide, unit)[:, 2], -np.log(np.float64(widths)), rtol=4e-7, atol=1e-7
    )


def test_dim_map():
    assert tw.data_format_dim_map([0, 1, 2, 3, -1, -2, -3, -4]).tolist() == [0, 2, 3, 1, 1, 3, 2, 0]
    assert tw.data_format_dim_map([0, 1, 2, 3], "NHWC", "HWNC").tolist() == [2, 0, 1, 3]
    assert tw.data_format_dim_map([1, -4, -3, -2], "NDHWC", "NCDHW").tolist() == [2, 2, 3, 4]


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
def test_coordinates_at_the_limits(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([low, low + 1, 0, 1, 6, 7, high - 1, high], dtype)
    for width in (1, 2, 7, 2**30 + 1, high - 1, high, *((-1, -7, low) if low else (2**63,))):
        row, col, _ = tw.coordinates_1d_to_2d(x, [1, 1, 1, width])
        assert_array_equal(row * dtype(width) + col, x)  # which wraps, as the lowest over -1 does
        assert col.tolist() == [abs(v) % abs(width) * (-1 if v < 0 else 1) for v in x.tolist()]


X, BOXES = np.arange(6).reshape(2, 3), np.ones((2, 4), np.float32)
LATE = np.where(np.arange(10**6) == 987654, 2**40, 0)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (tw.clip, (X > 0, 0, 1), TypeError, "Clip: src has type bool"),
        (tw.clip, (X, nan), ValueError, "Clip: min is NaN"),
        (tw.clip, (X, 0, "9"), TypeError, "Clip: max is '9'; expected a number"),
        (tw.where, (X, X, X), TypeError, "Where: condition has type i64; expected u8 or bool"),
        (tw.where, (X > 0, X, X / 2), TypeError, "Where: y has type f64; expected i64"),
        (tw.where, (X > 0, X, 0.5), TypeError, "Where: y is 0.5; expected int64 values"),
        (tw.where, (X > 0, np.uint8(X), 256), ValueError, "Where: y is 256; expected uint8 values"),
        (
            tw.where,
            (X > 0, X.T, 0),
            ValueError,
            "shapes [2, 3], [3, 2] and []; expected shapes that broadcast",
        ),
        (tw.gather, (X, [0, 2]), IndexError, "Gather: indices[1] is 2; expected it in [-2, 2)"),
        (
            tw.gather,
            (X, np.int32([0, -4, 9]), 1),
            IndexError,
            "indices[1] is -4; expected it in [-3, 3)",
        ),
        (tw.gather, (X, [0], 2), ValueError, "Gather: axis is 2; expected it in [-2, 2)"),
        (tw.gather, (X, [0], 2**40), ValueError, "Gather: axis is 1099511627776"),
        (tw.gather, (X, [0.5]), TypeError, "Gather: indices is [0.5]"),
        (tw.reduce_max, (X, -3), ValueError, "ReduceMax: axis is -3; expected it in [-2, 2)"),
        (tw.reduce_min, (X, (1, -1)), ValueError, "ReduceMin: axes [1, -1] repeat axis 1"),
        (tw.reduce_sum, (X > 0,), TypeError, "ReduceSum: src has type bool"),
        (tw.bounding_box_encode, (BOXES.T, BOXES.T), ValueError, "shape [4, 2]; expected [..., 4]"),
        (
            tw.bounding_box_encode,
            (BOXES, BOXES[:1]),
            ValueError,
            "ground_truth_box has shape [1, 4]",
        ),
        (tw.bounding_box_encode, (BOXES, BOXES, [0] * 4, [1, 1, 0, 1]), ValueError, "stds[2] is 0"),
        (tw.bounding_box_encode, (BOXES, BOXES, [0] * 3), ValueError, "means is [0, 0, 0]"),
        (tw.data_format_dim_map, (X,), IndexError, "x[1, 1] is 4; expected it in [-4, 4)"),
        (tw.data_format_dim_map, (X, "NNNN"), ValueError, 'src_format is "NNNN"'),
        (
            tw.data_format_dim_map,
            (X, "NHWC", "NCHX"),
            ValueError,
            'dst_format is "NCHX"; expected a permutation',
        ),
        (tw.data_format_dim_map, (X, "ABCDEF", "ABCDEF"), ValueError, 'src_format is "ABCDEF"'),
        (tw.data_format_dim_map, (X, "NHWC\0"), ValueError, "src_format is 'NHWC\\x00'"),
        (tw.data_format_dim_map, (X, ""), ValueError, 'src_format is ""'),
    ],
)
def test_errors_name_the_value_and_leave_the_output(function, arguments, error, message):
    out = np.full_like(X, -7)
    with pytest.raises(error) as raised:
        function(*arguments, out=out)
    assert message in str(raised.value)
    assert (out == -7).all()


def test_late_and_unused_bad_values():
    out = tuple(np.full((3, len(LATE)), -7))
    with pytest.raises(IndexError, match=r"indices\[987654\] is 1099511627776"):
        tw.gather(X[0], LATE, out=out[0])
    with pytest.raises(ValueError, match="shape has W = 0"):
        tw.coordinates_1d_to_2d(LATE, [1, 1, 1, 0], out=out)
    with pytest.raises(ValueError, match=r"shape has shape \[3\]; expected four elements"):
        tw.coordinates_1d_to_2d(LATE, [1, 1, 1], out=out)
    assert (np.array(out) == -7).all()
    with pytest.raises(IndexError, match=r"indices is 0; expected it in \[0, 0\)"):
        tw.gather(X[:0, :0], 0)
    with pytest.raises(ValueError, match="expected at least one i64 value in each mean"):
        tw.reduce_mean(X[:0], 0)
